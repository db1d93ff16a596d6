//! The Llama forward pass, with a key-value cache that can be cut back to a prefix.

use std::path::Path;

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::weights::Weights;

/// Longer prompts would take many minutes and gigabytes, whatever the model allows.
const LARGEST_WINDOW: usize = 8192;
/// Candle's fast 8-bit kernels for x86 take only inputs whose width is a multiple of this.
const KERNEL_WIDTH: usize = 256;
/// A cache grows by this many tokens at a time.
const CACHE_STEP: usize = 256;

#[derive(Deserialize)]
pub(crate) struct Config {
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(default)]
    tie_word_embeddings: bool,
}

impl Config {
    pub(crate) fn read(path: &Path) -> std::result::Result<Config, Error> {
        let text = std::fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
        let json: Value = serde_json::from_slice(&text).map_err(|cause| Error::unreadable(path, cause))?;
        if json["model_type"] != "llama" {
            return Err(Error::unsupported(format!("its model_type is {}, not \"llama\"", json["model_type"])));
        }
        let is_set = |key: &&str| !matches!(json[key], Value::Null | Value::Bool(false));
        if let Some(key) = ["rope_scaling", "rope_interleaved", "attention_bias", "mlp_bias"].into_iter().find(is_set) {
            return Err(Error::unsupported(format!("it uses {key}")));
        }
        let mut config = Config::deserialize(&json).map_err(|cause| Error::unreadable(path, cause))?;
        // Newer files keep both the base and the scaling here.
        let rope = &json["rope_parameters"];
        if rope["rope_type"].as_str().is_some_and(|kind| kind != "default") {
            return Err(Error::unsupported("it uses rope_scaling"));
        }
        config.rope_theta = config.rope_theta.or(rope["rope_theta"].as_f64().map(|theta| theta as f32));
        Ok(config)
    }

    fn head_width(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    EightBit,
    Float,
}

impl Precision {
    /// Eight bits are twice as fast as floats on a CPU that has dot products for them, and slower on any other.
    pub fn for_this_cpu() -> Precision {
        let has_dot_products = std::cfg_select! {
            target_arch = "x86_64" => { is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni") }
            target_arch = "aarch64" => { std::arch::is_aarch64_feature_detected!("dotprod") }
            _ => { false }
        };
        if has_dot_products { Precision::EightBit } else { Precision::Float }
    }
}

#[derive(Clone)]
struct Linear {
    matrix: QMatMul,
    padding: usize,
}

impl Linear {
    fn new(weight: Tensor, precision: Precision) -> Result<Linear> {
        if precision == Precision::Float {
            return Ok(Linear { matrix: QMatMul::Tensor(weight), padding: 0 });
        }
        let width = weight.dim(1)?;
        let padding = width.next_multiple_of(KERNEL_WIDTH) - width;
        let quantized = QTensor::quantize(&weight.pad_with_zeros(1, 0, padding)?, GgmlDType::Q8_0)?;
        Ok(Linear { matrix: QMatMul::from_qtensor(quantized)?, padding })
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.matrix.forward(&input.pad_with_zeros(1, 0, self.padding)?)
    }
}

struct Layer {
    attention_norm: Tensor,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    mlp_norm: Tensor,
    gate: Linear,
    up: Linear,
    down: Linear,
}

/// The tokens that a model has read, and each layer's keys and values for them.
#[derive(Default)]
pub struct Cache {
    tokens: Vec<u32>,
    layers: Vec<(Store, Store)>,
}

impl Cache {
    /// Forgets all but what `prompt` starts with, and returns the rest of `prompt`. That includes at least its last
    /// token, since logits are not kept.
    pub fn cut_back<'a>(&mut self, prompt: &'a [u32]) -> &'a [u32] {
        let shared = self.tokens.iter().zip(prompt).take_while(|(old, new)| old == new).count();
        self.tokens.truncate(shared.min(prompt.len().saturating_sub(1)));
        &prompt[self.tokens.len()..]
    }
}

/// A tensor of (head, token, width) with room to spare, so that a new token does not copy the old ones.
#[derive(Default)]
struct Store(Option<Tensor>);

impl Store {
    /// Writes `new` after the first `kept` tokens, and returns both.
    fn append(&mut self, kept: usize, new: &Tensor) -> Result<Tensor> {
        let (heads, count, width) = new.dims3()?;
        let capacity = (kept + count).next_multiple_of(CACHE_STEP);
        let store = match &self.0 {
            Some(store) if store.dim(1)? >= capacity => store.clone(),
            Some(store) => store.pad_with_zeros(1, 0, capacity - store.dim(1)?)?.contiguous()?,
            None => Tensor::zeros((heads, capacity, width), DType::F32, &Device::Cpu)?,
        };
        store.slice_set(new, 1, kept)?;
        self.0.insert(store).narrow(1, 0, kept + count)
    }
}

/// Where a batch of tokens stands in the text.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides from each token the ones after it.
    mask: Tensor,
}

impl Positions {
    fn new(config: &Config, start: usize, count: usize) -> Result<Positions> {
        let (end, pairs, theta) = (start + count, config.head_width() / 2, config.rope_theta.unwrap_or(10_000.0));
        let angles = |at| (0..pairs).map(move |pair| at as f32 / theta.powf(pair as f32 / pairs as f32));
        let angles = Tensor::from_iter((start..end).flat_map(angles), &Device::Cpu)?.reshape((count, pairs))?;
        let row = |at| (0..end).map(move |other| if other > at { f32::NEG_INFINITY } else { 0.0 });
        let mask = Tensor::from_iter((start..end).flat_map(row), &Device::Cpu)?.reshape((count, end))?;
        Ok(Positions { start, cos: angles.cos()?, sin: angles.sin()?, mask })
    }

    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        rope(&heads.unsqueeze(0)?, &self.cos, &self.sin)?.squeeze(0)
    }
}

pub struct Llama {
    config: Config,
    embedding: Linear,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Linear,
}

impl Llama {
    pub fn load(folder: &Path, precision: Precision) -> std::result::Result<Llama, Error> {
        let config = Config::read(&folder.join(crate::hub::CONFIG))?;
        let path = folder.join(crate::hub::WEIGHTS);
        let weights = Weights::open(&path).map_err(|cause| Error::unreadable(&path, cause))?;
        Llama::new(config, &weights, precision).map_err(|cause| Error::unreadable(&path, cause))
    }

    fn new(config: Config, weights: &Weights, precision: Precision) -> Result<Llama> {
        let tensor = |name: &str| weights.tensor(&format!("{name}.weight"));
        let linear = |name: &str| Linear::new(tensor(name)?, precision);
        let layer = |index| {
            let part = |name| format!("model.layers.{index}.{name}");
            Ok(Layer {
                attention_norm: tensor(&part("input_layernorm"))?,
                query: linear(&part("self_attn.q_proj"))?,
                key: linear(&part("self_attn.k_proj"))?,
                value: linear(&part("self_attn.v_proj"))?,
                output: linear(&part("self_attn.o_proj"))?,
                mlp_norm: tensor(&part("post_attention_layernorm"))?,
                gate: linear(&part("mlp.gate_proj"))?,
                up: linear(&part("mlp.up_proj"))?,
                down: linear(&part("mlp.down_proj"))?,
            })
        };
        let embedding = linear("model.embed_tokens")?;
        let head = if config.tie_word_embeddings { embedding.clone() } else { linear("lm_head")? };
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        Ok(Llama { config, embedding, layers, norm: tensor("model.norm")?, head })
    }

    /// How many tokens a prompt and its reply may have together.
    pub fn window(&self) -> usize {
        self.config.max_position_embeddings.min(LARGEST_WINDOW)
    }

    /// Reads `tokens` after those in `cache`, and returns the logits of the next one.
    pub fn read(&self, tokens: &[u32], cache: &mut Cache) -> Result<Vec<f32>> {
        // Inside candle's own pool, each small parallel step saves a hand-over between threads.
        Device::Cpu.with_context(|| {
            let norm = |state: &Tensor, weight| rms_norm(state, weight, self.config.rms_norm_eps);
            let positions = Positions::new(&self.config, cache.tokens.len(), tokens.len())?;
            let padded = self.embedding.matrix.embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
            let mut state = padded.narrow(1, 0, self.config.hidden_size)?.contiguous()?;
            cache.layers.resize_with(self.layers.len(), Default::default);
            for (layer, stores) in self.layers.iter().zip(&mut cache.layers) {
                state = (self.attend(layer, &norm(&state, &layer.attention_norm)?, &positions, stores)? + state)?;
                let input = norm(&state, &layer.mlp_norm)?;
                let gated = (layer.gate.forward(&input)?.silu()? * layer.up.forward(&input)?)?;
                state = (layer.down.forward(&gated)? + state)?;
            }
            cache.tokens.extend(tokens);
            let last = norm(&state.narrow(0, tokens.len() - 1, 1)?, &self.norm)?;
            self.head.forward(&last)?.squeeze(0)?.to_vec1()
        })
    }

    fn attend(&self, layer: &Layer, input: &Tensor, at: &Positions, stores: &mut (Store, Store)) -> Result<Tensor> {
        let (count, heads, width) = (input.dim(0)?, self.config.num_attention_heads, self.config.head_width());
        let groups = self.config.num_key_value_heads.unwrap_or(heads);
        let split = |linear: &Linear| linear.forward(input)?.reshape((count, (), width))?.transpose(0, 1)?.contiguous();
        let keys = stores.0.append(at.start, &at.rotate(&split(&layer.key)?)?)?;
        let values = stores.1.append(at.start, &split(&layer.value)?)?;
        // The heads that share keys are stacked as rows of one matrix, which saves repeating the keys for each.
        let queries = (at.rotate(&split(&layer.query)?)?.reshape((groups, (), width))? / (width as f64).sqrt())?;
        let scores = queries.matmul(&keys.t()?)?.reshape((heads, count, ()))?.broadcast_add(&at.mask)?;
        let mixed = softmax_last_dim(&scores)?.reshape((groups, (), at.start + count))?.matmul(&values)?;
        layer.output.forward(&mixed.reshape((heads, count, width))?.transpose(0, 1)?.reshape((count, ()))?)
    }
}
