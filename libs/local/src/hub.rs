//! Downloads a model's files from Hugging Face into a cache folder.

use std::error::Error as _;
use std::ffi::OsString;
use std::fs::TryLockError;
use std::io::{self, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderName, RANGE};
use reqwest::{Client, Response, StatusCode};
use serde::de::IgnoredAny;
use tokio::fs;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use crate::Error;
use crate::llama::Config;
use crate::vocabulary::Vocabulary;
use crate::weights::Weights;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Generous, because a mirror may fetch a whole file before it sends the first byte.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
const LOCK_POLL: Duration = Duration::from_millis(200);
const BAR: &str = "{msg} [{bar:24}] {bytes}/{total_bytes}, {eta} left";

pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
    pub cache: PathBuf,
}

impl Hub {
    pub fn from_variables(variable: impl Fn(&'static str) -> Option<OsString>) -> Result<Hub, Error> {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let text = |name| set(name).map(|value| value.to_string_lossy().trim().to_owned());
        let shared = set("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let shared = shared.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let cache = set("PLANARIA_CACHE").map(PathBuf::from).or(shared.map(|folder| folder.join("planaria")));
        Ok(Hub {
            endpoint: text("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            token: text("HF_TOKEN"),
            cache: cache.ok_or(Error::Setup("there is no home folder to keep models in. Set PLANARIA_CACHE".into()))?,
        })
    }

    /// Returns the folder that holds the model. A file gets its name there only once it is whole.
    pub async fn fetch(&self, model: &str, revision: &str, progress: &MultiProgress) -> Result<PathBuf, Error> {
        if model.split('/').count() != 2 || !is_plain(model) {
            let example = crate::DEFAULT_MODEL;
            return Err(Error::Setup(format!("`{model}` is neither a folder nor a Hugging Face name like {example}")));
        }
        if !is_plain(revision) {
            return Err(Error::Setup(format!("`{revision}` is not a revision. Give a branch, a tag or a commit")));
        }
        let escaped = revision.replace('/', "%2F");
        let folder = self.cache.join("models").join(model).join(&escaped);
        if [CONFIG, TOKENIZER, WEIGHTS].iter().all(|file| folder.join(file).is_file()) {
            return Ok(folder);
        }
        let _lock = lock(&folder, model, progress).await.map_err(|cause| unwritable(&folder, cause))?;
        let url = format!("{}/{model}/resolve/{escaped}", self.endpoint.trim_end_matches('/'));
        let download = Download { client: client()?, hub: self, model, revision, url, folder: &folder, progress };
        // A model that could not run is turned down before its weights are fetched.
        Config::read(&download.file(CONFIG).await?)?;
        Vocabulary::read(&download.file(TOKENIZER).await?)?;
        download.file(WEIGHTS).await?;
        Ok(folder)
    }
}

/// Whether every part of a name is safe both in a path and in a URL.
fn is_plain(name: &str) -> bool {
    name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "/._-".contains(character))
}

/// The system releases the lock when its process ends, however it ends.
async fn lock(folder: &Path, model: &str, progress: &MultiProgress) -> io::Result<std::fs::File> {
    fs::create_dir_all(folder).await?;
    let file = fs::File::create(folder.join(".lock")).await?.into_std().await;
    let mut notice = None;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) => {
                let message = || format!("Waiting for another download of {model}");
                notice.get_or_insert_with(|| announce(progress, ProgressBar::new_spinner(), message())).tick();
                tokio::time::sleep(LOCK_POLL).await;
            }
        }
    }
}

fn announce(progress: &MultiProgress, bar: ProgressBar, message: String) -> ProgressBar {
    if progress.is_hidden() {
        let size = bar.length().map(|length| format!(" ({})", HumanBytes(length))).unwrap_or_default();
        let _ = writeln!(io::stderr(), "{message}{size}");
    }
    progress.add(bar.with_finish(ProgressFinish::AndClear)).with_message(message)
}

/// The client drops the token by itself when a redirect leaves the host.
fn client() -> Result<Client, Error> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "the workspace builds ring alone, since two providers make TLS ambiguous")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Without compression, offsets in the file are offsets on the wire.
    let builder = Client::builder().no_gzip().connect_timeout(CONNECT_TIMEOUT).read_timeout(LONGEST_SILENCE);
    builder.user_agent(concat!("planaria/", env!("CARGO_PKG_VERSION"))).build().map_err(|cause| {
        Error::Setup(format!("cannot set up HTTPS: {}. Check the system's certificates", causes(cause)))
    })
}

struct Download<'a> {
    client: Client,
    hub: &'a Hub,
    model: &'a str,
    revision: &'a str,
    url: String,
    folder: &'a Path,
    progress: &'a MultiProgress,
}

impl Download<'_> {
    async fn file(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.folder.join(name);
        if path.is_file() {
            return Ok(path);
        }
        let (part, tag) = (path.with_added_extension("part"), path.with_added_extension("etag"));
        // An earlier process may have been stopped after the last byte.
        if !is_whole(name, &part) {
            self.receive(name, &part, &tag).await?;
        }
        // A reply with no length ends the same way whether cut or whole, and a proxy may send a page of its own.
        if !is_whole(name, &part) {
            return Err(Error::Download(format!("{name} of {} arrived cut short or damaged", self.model)));
        }
        let publish = async {
            fs::File::options().write(true).open(&part).await?.sync_all().await?;
            fs::rename(&part, &path).await
        };
        publish.await.map_err(|cause| unwritable(self.folder, cause))?;
        let _ = fs::remove_file(&tag).await;
        Ok(path)
    }

    /// Adds to `part` what it lacks. The file `tag` says which version of the file `part` is the start of.
    async fn receive(&self, name: &str, part: &Path, tag: &Path) -> Result<(), Error> {
        let unwritable = |cause| unwritable(self.folder, cause);
        let mut file =
            fs::File::options().create(true).write(true).truncate(false).open(part).await.map_err(unwritable)?;
        let held = file.metadata().await.map_err(unwritable)?.len();
        let (mut response, start) = self.resume(name, held, fs::read_to_string(tag).await.unwrap_or_default()).await?;
        file.set_len(start).await.map_err(unwritable)?;
        file.seek(SeekFrom::Start(start)).await.map_err(unwritable)?;
        fs::write(tag, header(&response, ETAG)).await.map_err(unwritable)?;

        let bar = if name == WEIGHTS { self.bar(start, response.content_length()) } else { ProgressBar::hidden() };
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.failure(cause))? {
            file.write_all(&chunk).await.map_err(unwritable)?;
            // Otherwise a write could still be under way after a failure has released the lock.
            file.flush().await.map_err(unwritable)?;
            bar.inc(chunk.len() as u64);
        }
        Ok(())
    }

    /// Asks for the rest of a file, or for all of it if it has changed since it had `tag`. Says where the reply starts.
    async fn resume(&self, name: &str, held: u64, tag: String) -> Result<(Response, u64), Error> {
        // Not every server sends tags, but a file at a commit cannot change.
        let is_commit = self.revision.len() == 40 && self.revision.bytes().all(|digit| digit.is_ascii_hexdigit());
        if held > 0 && (is_commit || !tag.is_empty()) {
            let response = self.get(name, Some(held)).await?;
            if response.status() == StatusCode::OK {
                return Ok((response, 0));
            }
            if response.status() == StatusCode::PARTIAL_CONTENT
                && (is_commit || header(&response, ETAG) == tag)
                && header(&response, CONTENT_RANGE).starts_with(&format!("bytes {held}-"))
            {
                return Ok((response, held));
            }
        }
        Ok((self.get(name, None).await?, 0))
    }

    async fn get(&self, name: &str, from: Option<u64>) -> Result<Response, Error> {
        let Download { model, revision, .. } = self;
        let mut request = self.client.get(format!("{}/{name}", self.url));
        if let Some(token) = &self.hub.token {
            request = request.bearer_auth(token);
        }
        if let Some(from) = from {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        let response = request.send().await.map_err(|cause| self.failure(cause))?;
        let status = response.status();
        match status.as_u16() {
            200 => Ok(response),
            206 | 416 if from.is_some() => Ok(response),
            408 | 429 | 500.. => Err(Error::Download(format!("cannot download {model}: the server answered {status}"))),
            404 if name != CONFIG => Err(Error::unsupported(format!("{model} has no file named {name}"))),
            _ => Err(Error::Setup(format!(
                "cannot download {model} at revision {revision}: the server answered {status}. \
                 Check the name and the revision, and set HF_TOKEN if the model is private or gated"
            ))),
        }
    }

    fn bar(&self, start: u64, rest: Option<u64>) -> ProgressBar {
        let style = ProgressStyle::with_template(BAR).expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::hidden().with_style(style).with_position(start);
        if let Some(rest) = rest {
            bar.set_length(start + rest);
        }
        // The bytes of an earlier attempt say nothing about the speed of this one.
        bar.reset_eta();
        announce(self.progress, bar, format!("Downloading {}", self.model))
    }

    fn failure(&self, cause: reqwest::Error) -> Error {
        if cause.is_builder() {
            return Error::Setup(format!("cannot ask for a model: {}. Check HF_ENDPOINT and HF_TOKEN", causes(cause)));
        }
        Error::Download(format!("cannot download {}: {}", self.model, causes(cause)))
    }
}

fn is_whole(name: &str, path: &Path) -> bool {
    match name {
        WEIGHTS => Weights::open(path).is_ok(),
        _ => std::fs::read(path).is_ok_and(|text| serde_json::from_slice::<IgnoredAny>(&text).is_ok()),
    }
}

fn header(response: &Response, name: HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Leaves the URL out, since one that a redirect led to is signed.
fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let sources = std::iter::successors(error.source(), |&cause| cause.source());
    sources.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

fn unwritable(folder: &Path, cause: io::Error) -> Error {
    Error::Setup(format!(
        "cannot write to {}: {cause}. Make room there, or set PLANARIA_CACHE to a folder that you can write to",
        folder.display()
    ))
}
