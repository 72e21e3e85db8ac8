name: smolvlm-500m
checkpoint: HuggingFaceTB/SmolVLM-500M-Instruct
# Splitting would turn each image into as many as 17 tiles, which is too slow on a CPU.
image_settings: {do_image_splitting: false}
note: The smallest model at hand that captions well. The demo runs it.
