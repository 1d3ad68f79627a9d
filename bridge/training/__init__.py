"""From a folder of songs to a trained model."""
