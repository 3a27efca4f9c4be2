"""Training of the anatomy networks. Needs PyTorch; inference in `prepare` does not."""
