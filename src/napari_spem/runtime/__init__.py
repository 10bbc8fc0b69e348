"""Services that any computation uses: progress, threads, devices and clusters. No science."""
