"""What runs in the ncnn toolchain."""
