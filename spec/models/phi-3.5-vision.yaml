name: phi-3.5-vision
checkpoint: microsoft/Phi-3.5-vision-instruct
reply_lead: " "
serve: >-
  vllm serve microsoft/Phi-3.5-vision-instruct --runner generate --trust-remote-code --dtype bfloat16
  --generation-config vllm --max-model-len 16384 --limit-mm-per-prompt '{"image":9}'
  --mm-processor-kwargs '{"num_crops":4}'
note: >-
  One of the paper's six. Install vLLM in an environment of its own. With a --max-model-len above 4096, vLLM uses the long
  rotary factors at every length, while the paper's code uses them only past 4,096 tokens. To match the paper on
  shorter prompts, run those on a server with --max-model-len 4096.
