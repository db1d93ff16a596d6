use planaria_local::llama::{Cache, Llama, Precision};

use crate::tiny::{self, HEAD_WIDTH, HEADS, KEY_HEADS, LAYERS, THETA, WIDTH};

const TOKENS: [u32; 7] = [72, 5, 200, 72, 31, 256, 9];

fn llama(precision: Precision) -> Llama {
    Llama::load(tiny::folder().path(), precision).unwrap()
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// The distance between two vectors, as a share of the length of `expected`.
fn error(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    let gap = Vec::from_iter(actual.iter().zip(expected).map(|(a, b)| a - b));
    (dot(&gap, &gap) / dot(expected, expected)).sqrt()
}

fn rotated(mut heads: Vec<f32>, position: usize) -> Vec<f32> {
    for head in heads.chunks_mut(HEAD_WIDTH) {
        let (first, second) = head.split_at_mut(HEAD_WIDTH / 2);
        for (pair, (x, y)) in first.iter_mut().zip(second).enumerate() {
            let (sin, cos) = (position as f32 * THETA.powf(-2.0 * pair as f32 / HEAD_WIDTH as f32)).sin_cos();
            (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
        }
    }
    heads
}

fn attention(queries: &[f32], past: &[(Vec<f32>, Vec<f32>)]) -> Vec<f32> {
    let head = |(index, query): (usize, &[f32])| {
        let shared = index / (HEADS / KEY_HEADS) * HEAD_WIDTH;
        let score = |keys: &[f32]| (dot(query, &keys[shared..]) / (HEAD_WIDTH as f32).sqrt()).exp();
        let total: f32 = past.iter().map(|(keys, _)| score(keys)).sum();
        let mix = |at: usize| past.iter().map(|(keys, values)| score(keys) * values[shared + at]).sum::<f32>() / total;
        Vec::from_iter((0..HEAD_WIDTH).map(mix))
    };
    queries.chunks(HEAD_WIDTH).enumerate().flat_map(head).collect()
}

/// Llama in plain arithmetic, one token at a time.
fn textbook_logits(tokens: &[u32]) -> Vec<f32> {
    let weights = tiny::weights();
    let weight = |name: &str| weights[&format!("model.{name}.weight")].flatten_all().unwrap().to_vec1::<f32>().unwrap();
    let times = |name: &str, x: &[f32]| Vec::from_iter(weight(name).chunks(x.len()).map(|row| dot(row, x)));
    let add = |x: &[f32], y: Vec<f32>| Vec::from_iter(x.iter().zip(y).map(|(a, b)| a + b));
    let norm = |name: &str, x: &[f32]| {
        let size = (dot(x, x) / WIDTH as f32 + 1e-5).sqrt();
        Vec::from_iter(x.iter().zip(weight(name)).map(|(value, scale)| value / size * scale))
    };
    let (mut pasts, mut state) = (vec![Vec::new(); LAYERS], Vec::new());
    for (position, token) in tokens.iter().enumerate() {
        state = weight("embed_tokens")[*token as usize * WIDTH..][..WIDTH].to_vec();
        for (layer, past) in pasts.iter_mut().enumerate() {
            let part = |name: &str| format!("layers.{layer}.{name}");
            let input = norm(&part("input_layernorm"), &state);
            let project = |name: &str| times(&part(&format!("self_attn.{name}_proj")), &input);
            past.push((rotated(project("k"), position), project("v")));
            state = add(&state, times(&part("self_attn.o_proj"), &attention(&rotated(project("q"), position), past)));
            let input = norm(&part("post_attention_layernorm"), &state);
            let pairs = times(&part("mlp.gate_proj"), &input).into_iter().zip(times(&part("mlp.up_proj"), &input));
            let gated = Vec::from_iter(pairs.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up));
            state = add(&state, times(&part("mlp.down_proj"), &gated));
        }
    }
    times("embed_tokens", &norm("norm", &state))
}

#[test]
fn both_precisions_agree_with_the_textbook() {
    for (precision, tolerance) in [(Precision::Float, 1e-4), (Precision::EightBit, 0.05)] {
        let logits = llama(precision).read(&TOKENS, &mut Cache::default()).unwrap();
        let error = error(&logits, &textbook_logits(&TOKENS));
        assert!(error < tolerance, "{precision:?} is off by {error}");
    }
}

#[test]
fn a_cache_cut_back_to_a_shared_start_gives_the_same_logits_for_less_work() {
    let (llama, mut cache) = (llama(Precision::Float), Cache::default());
    llama.read(&[72, 5, 200, 1, 2, 3, 4, 5, 6], &mut cache).unwrap();
    for expected_work in [&TOKENS[3..], &TOKENS[6..]] {
        let unread = cache.cut_back(&TOKENS);
        assert_eq!(unread, expected_work);
        assert!(error(&llama.read(unread, &mut cache).unwrap(), &textbook_logits(&TOKENS)) < 1e-4);
    }
}

#[test]
fn a_cache_keeps_what_it_holds_as_it_grows() {
    let (llama, mut cache) = (llama(Precision::Float), Cache::default());
    let tokens = Vec::from_iter((0..270).map(|at| at * 7 % 256));
    llama.read(&tokens[..250], &mut cache).unwrap();
    let in_two_batches = llama.read(&tokens[250..], &mut cache).unwrap();
    assert!(error(&in_two_batches, &llama.read(&tokens, &mut Cache::default()).unwrap()) < 1e-4);
}
