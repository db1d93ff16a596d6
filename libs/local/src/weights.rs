//! Reads a safetensors file one tensor at a time. Candle would hold all of it in memory, or need `unsafe` to map it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::{DType, Device, Result, Tensor, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

pub struct Weights {
    file: File,
    data_start: u64,
    entries: HashMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

impl Weights {
    /// Fails unless the file is exactly as long as its header says.
    pub fn open(path: &Path) -> io::Result<Weights> {
        let mut file = File::open(path)?;
        let mut header_length = [0; 8];
        file.read_exact(&mut header_length)?;
        let header = io::BufReader::new((&file).take(u64::from_le_bytes(header_length)));
        let mut header: Map<String, Value> = serde_json::from_reader(header)?;
        header.remove("__metadata__");
        let entries: HashMap<String, Entry> = serde_json::from_value(header.into())?;
        let data_start = file.stream_position()?;
        let data_length = entries.values().map(|entry| entry.data_offsets.1).max();
        if data_length != file.metadata()?.len().checked_sub(data_start) {
            return Err(io::Error::other("it is not as long as its header says"));
        }
        Ok(Weights { file, data_start, entries })
    }

    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let Some(Entry { dtype, shape, data_offsets: (start, end) }) = self.entries.get(name) else {
            bail!("it has no tensor {name}")
        };
        let dtype = match dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            other => bail!("{name} holds {other} values, not BF16, F16 or F32"),
        };
        let mut bytes = vec![0; end.saturating_sub(*start) as usize];
        (&self.file).seek(SeekFrom::Start(self.data_start.saturating_add(*start)))?;
        (&self.file).read_exact(&mut bytes)?;
        if shape.iter().try_fold(dtype.size_in_bytes(), |size, side| size.checked_mul(*side)) != Some(bytes.len()) {
            bail!("{name} is not the size that its shape says")
        }
        Tensor::from_raw_buffer(&bytes, dtype, shape, &Device::Cpu)?.to_dtype(DType::F32)
    }
}
