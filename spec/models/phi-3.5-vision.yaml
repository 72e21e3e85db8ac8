name: phi-3.5-vision
checkpoint: microsoft/Phi-3.5-vision-instruct
reply_lead: " "
serve: >-
  vllm serve microsoft/Phi-3.5-vision-instruct --runner generate --trust-remote-code --dtype bfloat16
  --generation-config vllm --max-model-len 16384 --limit-mm-per-prompt '{"image":9}'
  --mm-processor-kwargs '{"num_crops":4}'
note: One of the paper's six.
