"""Running tasks on an NVIDIA GPU. Imported only for `device="cuda"`."""
