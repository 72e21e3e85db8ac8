name: smolvlm-256m
checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
# Splitting would turn each image into as many as 17 tiles, which is too slow on a CPU.
image_settings: {do_image_splitting: false}
note: Follows the gender of its shots almost every time. It suits tests and timing.
