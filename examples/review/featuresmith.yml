# Point this at your model server. The default is llama.cpp.
backends:
  local: { url: "http://localhost:8080/v1" }
