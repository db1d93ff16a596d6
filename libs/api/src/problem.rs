//! An error as the API returns it: `{"error": {"message"}}`.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use planaria_journal::Error;
use serde_json::json;

pub struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::BadRequest(_) => StatusCode::BAD_REQUEST,
            Error::NoSuchRun(_) => StatusCode::NOT_FOUND,
            Error::Clash(_) => StatusCode::CONFLICT,
            Error::Fabric(_) | Error::Unreadable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(json!({"error": {"message": self.message}}))).into_response()
    }
}
