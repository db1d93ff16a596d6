//! Bytes that are too large for a message go to the object store, before the message that names them.

use async_nats::HeaderMap;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store::GetErrorKind;
use bytes::Bytes;
use tokio::io::AsyncReadExt;

use super::{Connection, PATIENCE, patiently, unavailable};
use crate::Error;

const BLOB: &str = "Planaria-Blob";
const LARGEST_INLINE: usize = 256 * 1024;

pub fn blob_name(headers: Option<&HeaderMap>) -> Option<&str> {
    Some(headers?.get(BLOB)?.as_str())
}

impl Connection {
    /// Leaves room for headers, and for the base64 in which a leader get returns a message.
    pub(super) fn largest_inline(&self) -> usize {
        LARGEST_INLINE.min(self.client.max_payload() / 2)
    }

    pub(super) async fn pack(&self, bytes: Bytes) -> Result<PublishMessage, Error> {
        if bytes.len() <= self.largest_inline() {
            return Ok(PublishMessage::build().payload(bytes));
        }
        let name = uuid::Uuid::now_v7().simple().to_string();
        self.put(&name, &bytes).await?;
        Ok(PublishMessage::build().header(BLOB, name.as_str()))
    }

    pub(super) async fn unpack(&self, headers: Option<&HeaderMap>, payload: Bytes) -> Result<Option<Bytes>, Error> {
        match blob_name(headers) {
            Some(name) => self.get(name).await,
            None => Ok(Some(payload)),
        }
    }

    pub(super) async fn put(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let blobs = &self.layout().await?.blobs;
        patiently(|| async { blobs.put(name, &mut &*bytes).await.map(drop).map_err(unavailable) }).await
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        let blobs = &self.layout().await?.blobs;
        patiently(|| async {
            let mut object = match blobs.get(name).await {
                Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
                object => object.map_err(unavailable)?,
            };
            let mut bytes = Vec::new();
            let read = tokio::time::timeout(PATIENCE / 2, object.read_to_end(&mut bytes)).await;
            read.map_err(unavailable)?.map_err(unavailable)?;
            Ok(Some(bytes.into()))
        })
        .await
    }
}
