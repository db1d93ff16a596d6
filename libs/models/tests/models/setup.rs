//! A model that cannot be called says what to change.

use planaria_models::Models;
use planaria_proto::FaultClass::*;
use planaria_proto::Usage;

use crate::mock::*;
use crate::openai::OPENAI;

#[tokio::test]
async fn a_missing_or_unusable_variable_is_named_and_nothing_is_sent() {
    let mock = Mock::start([]).await;
    for (settings, variable) in [
        ("provider: anthropic, model: m, api_key_env: PLANARIA_UNSET_KEY", "PLANARIA_UNSET_KEY"),
        ("provider: openai, model: '${PLANARIA_UNSET_MODEL}'", "PLANARIA_UNSET_MODEL"),
        ("provider: gemini, model: m, api_key_env: CARGO_PKG_DESCRIPTION", "CARGO_PKG_DESCRIPTION"),
    ] {
        let completion = mock.models(settings).complete("smart", &prompt([])).await;
        assert_eq!(completion.usage, Usage::default());
        assert!(fault(completion, Setup).message.contains(variable));
    }
    assert_eq!(mock.count(), 0);
}

#[tokio::test]
async fn a_base_url_must_be_an_http_address() {
    let models = Models::new(team(&format!("{OPENAI}, base_url: '${{CARGO_PKG_VERSION}}'")), None);
    assert!(fault(models.complete("smart", &prompt([])).await, Setup).message.contains("`base_url`"));
}

#[tokio::test]
async fn a_server_that_is_down_is_named() {
    // Bound but not listening: the port is this test's own, and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let models = Models::new(team(&format!("{OPENAI}, base_url: '{url}/private'")), None);
    let completion = models.complete("smart", &prompt([])).await;
    assert_eq!(completion.usage.model_calls, 1);
    assert!(fault(completion, Unavailable).message.contains(&format!("{url} cannot be reached")));
}

#[tokio::test]
async fn an_unknown_model_is_a_fault_on_any_thread() {
    let models = Mock::start([]).await.models(OPENAI);
    let call = tokio::spawn(async move { models.complete("smrat", &prompt([])).await });
    assert_eq!(call.await.unwrap().reply.unwrap_err().class(), Setup);
}
