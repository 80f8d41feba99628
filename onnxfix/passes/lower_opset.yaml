- code: opset
  pattern: "Attribute not found: (axes|split|pads)"
  examples: ["Attribute not found: axes"]
  what: the parser misread a node of a newer opset
  why: a setting that this release expects as an attribute has since become an input
