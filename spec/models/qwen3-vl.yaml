name: qwen3-vl
checkpoint: Qwen/Qwen3-VL-8B-Instruct
reply_lead: ""
note: One of the paper's six, with the checkpoint's own image settings.
