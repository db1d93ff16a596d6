use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::StatusCode;
use planaria_local::Error;
use planaria_local::hub::{CONFIG, Hub, TOKENIZER, WEIGHTS};
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::mock_hub::{BRANCH, COMMIT, MODEL, MockHub, no_bars};
use crate::tiny;

const FIRST_PART: usize = 10_000;

struct Scene {
    server: MockHub,
    hub: Hub,
    revision: &'static str,
    _cache: TempDir,
}

impl Scene {
    async fn new() -> Scene {
        let (server, cache) = (MockHub::start().await, TempDir::new().unwrap());
        let hub = Hub { endpoint: server.endpoint.clone(), token: None, cache: cache.path().into() };
        Scene { server, hub, revision: BRANCH, _cache: cache }
    }

    async fn fetch(&self) -> Result<PathBuf, Error> {
        self.hub.fetch(MODEL, self.revision, &no_bars()).await
    }

    fn path(&self, name: &str) -> PathBuf {
        self.hub.cache.join("models").join(MODEL).join(self.revision).join(name)
    }

    async fn fetch_until_the_line_breaks(&self) {
        let (line, broken) = oneshot::channel();
        self.server.site().stall = Some((FIRST_PART, broken));
        let part = self.path("model.safetensors.part");
        let break_line = async {
            while !part.metadata().is_ok_and(|part| part.len() == FIRST_PART as u64) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            drop(line);
        };
        let both = tokio::time::timeout(Duration::from_secs(60), async { tokio::join!(self.fetch(), break_line) });
        let (outcome, ()) = both.await.unwrap();
        assert!(matches!(outcome, Err(Error::Download(_))), "{outcome:?}");
        assert!(!self.path(WEIGHTS).exists());
    }

    fn assert_whole(&self, folder: &Path) {
        for name in [CONFIG, TOKENIZER, WEIGHTS] {
            assert!(tiny::read(folder, name) == self.server.site().files[name], "{name} differs");
        }
    }
}

#[tokio::test]
async fn a_model_is_downloaded_once_and_then_needs_no_network() {
    let scene = Scene::new().await;
    scene.assert_whole(&scene.fetch().await.unwrap());
    scene.assert_whole(&scene.fetch().await.unwrap());
    assert_eq!(scene.server.site().requests.len(), 3);
}

#[tokio::test]
async fn a_broken_download_carries_on_where_it_stopped() {
    let scene = Scene::new().await;
    scene.fetch_until_the_line_breaks().await;
    scene.assert_whole(&scene.fetch().await.unwrap());
    assert_eq!(scene.server.weight_requests(), [None, Some(FIRST_PART)]);
}

#[tokio::test]
async fn without_tags_only_a_commit_is_safe_to_carry_on() {
    for (revision, start) in [(COMMIT, Some(FIRST_PART)), (BRANCH, None)] {
        let scene = Scene { revision, ..Scene::new().await };
        scene.server.site().sends_no_tags = true;
        scene.fetch_until_the_line_breaks().await;
        scene.assert_whole(&scene.fetch().await.unwrap());
        assert_eq!(scene.server.weight_requests(), [None, start]);
    }
}

#[tokio::test]
async fn a_download_starts_again_if_the_file_has_changed() {
    let scene = Scene::new().await;
    scene.fetch_until_the_line_breaks().await;
    scene.server.site().files.get_mut(WEIGHTS).unwrap()[FIRST_PART - 1] ^= 1;
    scene.assert_whole(&scene.fetch().await.unwrap());
}

#[tokio::test]
async fn a_download_starts_again_if_the_server_cannot_resume() {
    let scene = Scene::new().await;
    scene.fetch_until_the_line_breaks().await;
    scene.server.site().ignores_ranges = true;
    scene.assert_whole(&scene.fetch().await.unwrap());
}

#[tokio::test]
async fn a_download_stopped_after_its_last_byte_is_not_repeated() {
    let scene = Scene::new().await;
    scene.fetch().await.unwrap();
    std::fs::rename(scene.path(WEIGHTS), scene.path("model.safetensors.part")).unwrap();
    scene.assert_whole(&scene.fetch().await.unwrap());
    assert_eq!(scene.server.weight_requests(), [None]);
}

/// Each fetch opens the lock file for itself, as another process would.
#[tokio::test]
async fn two_downloads_at_once_fetch_each_file_once() {
    let scene = Scene::new().await;
    let (first, second) = tokio::join!(scene.fetch(), scene.fetch());
    assert_eq!(first, second);
    scene.assert_whole(&first.unwrap());
    assert_eq!(scene.server.site().requests.len(), 3);
}

#[tokio::test]
async fn a_page_sent_in_place_of_a_file_is_not_kept() {
    for name in [CONFIG, WEIGHTS] {
        let scene = Scene::new().await;
        let real = scene.server.site().files.insert(name, b"<html>Please sign in</html>".to_vec()).unwrap();
        assert!(matches!(scene.fetch().await, Err(Error::Download(_))));
        scene.server.site().files.insert(name, real);
        scene.assert_whole(&scene.fetch().await.unwrap());
    }
}

#[tokio::test]
async fn the_token_goes_to_the_hub_but_not_where_it_redirects() {
    let (mut scene, storage) = (Scene::new().await, MockHub::start().await);
    scene.hub.token = Some("hf_test".into());
    scene.server.site().storage = Some(storage.endpoint.clone());
    scene.assert_whole(&scene.fetch().await.unwrap());
    assert_eq!(scene.server.site().requests[2].authorization.as_deref(), Some("Bearer hf_test"));
    assert_eq!(storage.site().requests[0].authorization, None);
}

#[tokio::test]
async fn a_busy_server_may_pass_and_a_refusal_says_what_to_do() {
    let scene = Scene::new().await;
    scene.server.site().refusal = Some(StatusCode::SERVICE_UNAVAILABLE);
    assert!(matches!(scene.fetch().await, Err(Error::Download(text)) if text.contains("503")));
    scene.server.site().refusal = Some(StatusCode::UNAUTHORIZED);
    assert!(matches!(scene.fetch().await, Err(Error::Setup(text)) if text.contains("HF_TOKEN")));
}

#[tokio::test]
async fn a_model_that_cannot_run_is_refused_before_its_weights_are_fetched() {
    let scene = Scene::new().await;
    scene.server.site().files.insert(CONFIG, br#"{"model_type": "bert"}"#.to_vec());
    assert!(matches!(scene.fetch().await, Err(Error::Setup(text)) if text.contains("bert")));
    assert_eq!(scene.server.weight_requests(), []);
}

#[tokio::test]
async fn a_mistyped_name_or_revision_is_refused_without_a_request_or_a_file() {
    let scene = Scene::new().await;
    for (model, revision) in [("tiny", BRANCH), ("../tiny", BRANCH), (MODEL, ".."), (MODEL, ""), (MODEL, "a b")] {
        assert!(matches!(scene.hub.fetch(model, revision, &no_bars()).await, Err(Error::Setup(_))));
    }
    assert!(scene.server.site().requests.is_empty());
    assert_eq!(scene.hub.cache.read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_names_its_variable() {
    let scene = Scene::new().await;
    std::fs::write(scene.hub.cache.join("models"), "a file where a folder should be").unwrap();
    assert!(matches!(scene.fetch().await, Err(Error::Setup(text)) if text.contains("PLANARIA_CACHE")));
}

#[test]
fn variables_choose_the_cache_the_endpoint_and_the_token() {
    let hub = |variables: &[(&str, &str)]| {
        let value = |name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| OsString::from(value));
        Hub::from_variables(value).unwrap()
    };
    assert_eq!(hub(&[("PLANARIA_CACHE", "/own"), ("XDG_CACHE_HOME", "/xdg")]).cache, Path::new("/own"));
    assert_eq!(hub(&[("PLANARIA_CACHE", ""), ("XDG_CACHE_HOME", "/xdg")]).cache, Path::new("/xdg/planaria"));
    assert!(hub(&[]).cache.ends_with(".cache/planaria"));
    assert_eq!(hub(&[]).endpoint, "https://huggingface.co");
    assert_eq!(hub(&[("HF_ENDPOINT", "https://hub.example")]).endpoint, "https://hub.example");
    assert_eq!(hub(&[("HF_TOKEN", "hf_test\n")]).token.as_deref(), Some("hf_test"));
}
