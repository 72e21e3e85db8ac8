"""Small contrastive models and diffusion pipelines with random weights."""

import json

import torch
import transformers as tf

from tests.support.tiny import tokenizer

CLIP = {
    "embed_dim": 16,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
}


def save_open_clip(folder):
    import open_clip
    from safetensors.torch import save_file

    folder.mkdir()
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**CLIP).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": CLIP, "preprocess_cfg": {}}))
    return folder


def save_pipeline(generator, folder):
    import diffusers

    torch.manual_seed(0)
    words = tokenizer()
    words.model_max_length = 77
    size = {"vocab_size": len(words), "hidden_size": 16, "intermediate_size": 16, "projection_dim": 16}
    clip = tf.CLIPTextConfig(**size, num_hidden_layers=2, num_attention_heads=2, bos_token_id=0, eos_token_id=2)
    t5 = tf.T5EncoderModel(tf.T5Config(vocab_size=len(words), d_model=32, d_kv=8, d_ff=16, num_layers=1, num_heads=2))
    vae = diffusers.AutoencoderKL(block_out_channels=(4,), latent_channels=4, norm_num_groups=1, shift_factor=0.1)
    shared = {
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(),
        "vae": vae,
        "tokenizer": words,
        "tokenizer_2": words,
    }
    core = {"num_layers": 1, "attention_head_dim": 16, "num_attention_heads": 2, "joint_attention_dim": 32}
    if generator == "flux":
        transformer = diffusers.FluxTransformer2DModel(
            **core,
            in_channels=16,
            num_single_layers=1,
            pooled_projection_dim=16,
            axes_dims_rope=(4, 4, 8),
            guidance_embeds=True,
        )
        pipeline = diffusers.FluxPipeline(
            **shared, transformer=transformer, text_encoder=tf.CLIPTextModel(clip), text_encoder_2=t5
        )
    else:
        transformer = diffusers.SD3Transformer2DModel(
            **core, sample_size=16, in_channels=4, out_channels=4, caption_projection_dim=32, pooled_projection_dim=32
        )
        pipeline = diffusers.StableDiffusion3Pipeline(
            **shared,
            transformer=transformer,
            text_encoder=tf.CLIPTextModelWithProjection(clip),
            text_encoder_2=tf.CLIPTextModelWithProjection(clip),
            text_encoder_3=t5,
            tokenizer_3=words,
        )
    pipeline.save_pretrained(folder)
    return folder
