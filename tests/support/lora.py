"""A LoRA adapter that changes what a model says, as if it had been trained."""

import peft
import torch


def with_lora(model, targets=("q_proj", "v_proj")):
    tuned = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_dropout=0.5, target_modules=list(targets)))
    torch.manual_seed(1)
    with torch.no_grad():
        for name, weights in tuned.named_parameters():
            if "lora_" in name:
                weights.normal_(0, 0.2)
    return tuned
