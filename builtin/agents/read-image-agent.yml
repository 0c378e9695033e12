description: Answer a question about the images that come with it
prompt: "{prompt}"
template:
  system: Answer from what the attached images show. Say so if they do not show it.
