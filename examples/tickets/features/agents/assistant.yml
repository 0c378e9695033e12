description: Chat with a customer
template:
  system: "{file:../fragments/voice.md}"
prompt: "{prompt}"
tools: [recent-orders, refund-order?]
skills: [refunds]
