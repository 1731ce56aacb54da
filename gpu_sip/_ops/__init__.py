"""The operations. Each imports its GPU part only when it meets a GPU array."""
