"""The song models: phonemes, style, network, sampler, codec and model files."""
