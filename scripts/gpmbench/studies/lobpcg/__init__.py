"""An eigensolver for matrices that are larger than their share of GPU memory."""
