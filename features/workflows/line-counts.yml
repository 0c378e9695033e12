tool:
  description: Count the lines of source under a folder
  arguments:
    folder: { default: src }
steps:
  - { id: listing, action: find-files, with: { folder: "{input.folder}" } }
  - { id: paths, adaptater: source-files, with: { listing: "{listing}" } }
  - { action: count-lines, with: { paths: "{paths}" } }
