- code: operators
  pattern: _?BatchTilePlugin_TRT
  examples: []
  why: is a plugin that Expand can replace
