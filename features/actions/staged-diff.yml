tool:
  description: Show the changes that are staged for the next commit
args: [git, diff, --staged]
