- code: fp16
  weight: fallback
  pattern: layernorm after self-attention (with|in) FP16.{0,30}may cause overflow
  examples: [Running layernorm after self-attention with FP16 Reduce or Pow may cause overflow]
  what: a spelled-out norm may overflow in half precision
  why: its squares pass 65,504. This is only a warning, and matters if FP16 gives NaN or no detections
  options: --precision fp16
