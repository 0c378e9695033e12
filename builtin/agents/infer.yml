description: Send a prompt to the model as it is
prompt: "{prompt}"
