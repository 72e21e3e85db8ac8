name: idefics3
checkpoint: HuggingFaceM4/Idefics3-8B-Llama3
reply_lead: " "
note: One of the paper's six, with the checkpoint's own image settings.
