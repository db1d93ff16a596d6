//! A Llama with a few thousand random weights, whose tokens are single bytes.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Device, Tensor};
use planaria_local::hub::{CONFIG, TOKENIZER, WEIGHTS};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

pub const WIDTH: usize = 32;
pub const LAYERS: usize = 2;
pub const HEADS: usize = 4;
pub const KEY_HEADS: usize = 2;
pub const HEAD_WIDTH: usize = WIDTH / HEADS;
pub const THETA: f32 = 500.0;
pub const WINDOW: usize = 400;
pub const TURN_START: u32 = 256;
pub const TURN_END: u32 = 257;

pub fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join(CONFIG), config().to_string()).unwrap();
    std::fs::write(folder.path().join(TOKENIZER), tokenizer().to_string()).unwrap();
    candle_core::safetensors::save(&weights(), folder.path().join(WEIGHTS)).unwrap();
    folder
}

pub fn read(folder: &Path, name: &str) -> Vec<u8> {
    std::fs::read(folder.join(name)).unwrap()
}

pub fn config() -> Value {
    json!({
        "model_type": "llama", "hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS, "max_position_embeddings": WINDOW, "rms_norm_eps": 1e-5,
        "rope_theta": THETA, "tie_word_embeddings": true,
    })
}

fn tokenizer() -> Value {
    // Byte-level tokenizers spell each byte that does not print as a letter from U+0100 on.
    let mut stand_ins = '\u{100}'..;
    let mut spell = |byte: u8| match byte {
        b'!'..=b'~' | 0xA1..=0xAC | 0xAE.. => char::from(byte),
        _ => stand_ins.next().unwrap(),
    };
    let vocabulary: Map<_, _> = (0..=255).map(|byte| (spell(byte).to_string(), byte.into())).collect();
    let special = |id: u32, content: &str| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    json!({
        "version": "1.0", "pre_tokenizer": bytes, "decoder": bytes,
        "added_tokens": [special(TURN_START, "<|im_start|>"), special(TURN_END, "<|im_end|>")],
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}

pub fn weights() -> HashMap<String, Tensor> {
    let (shared, inner) = (KEY_HEADS * HEAD_WIDTH, 48);
    let layer = [
        ("input_layernorm", vec![WIDTH]),
        ("self_attn.q_proj", vec![WIDTH, WIDTH]),
        ("self_attn.k_proj", vec![shared, WIDTH]),
        ("self_attn.v_proj", vec![shared, WIDTH]),
        ("self_attn.o_proj", vec![WIDTH, WIDTH]),
        ("post_attention_layernorm", vec![WIDTH]),
        ("mlp.gate_proj", vec![inner, WIDTH]),
        ("mlp.up_proj", vec![inner, WIDTH]),
        ("mlp.down_proj", vec![WIDTH, inner]),
    ];
    let layers = (0..LAYERS).flat_map(|at| layer.clone().map(|(name, shape)| (format!("layers.{at}.{name}"), shape)));
    let ends = [("embed_tokens".to_owned(), vec![TURN_END as usize + 1, WIDTH]), ("norm".to_owned(), vec![WIDTH])];
    let mut seed = 1_u32;
    let mut random = move || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed as f32 / u32::MAX as f32 - 0.5) * 0.6
    };
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let mean = if name.ends_with("norm") { 1.0 } else { 0.0 };
        let values = Vec::from_iter((0..shape.iter().product::<usize>()).map(|_| mean + random()));
        (format!("model.{name}.weight"), Tensor::from_vec(values, shape, &Device::Cpu).unwrap())
    };
    layers.chain(ends).map(tensor).collect()
}
