"""Speed and memory, measured on whole processes. Run `make bench` on an idle machine."""
