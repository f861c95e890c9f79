"""Code generated from proto/maskstream/v1 by `make proto`."""
