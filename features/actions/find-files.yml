tool:
  description: List everything under a folder, one path a line
  arguments:
    folder: { description: Where to look, required: true }
cmd: find
