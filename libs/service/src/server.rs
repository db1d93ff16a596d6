//! The HTTP port, with the two probes.

use std::io;
use std::net::SocketAddr;

use anyhow::Context;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};

use crate::Service;

/// Callers come in bursts, and one that is turned away waits a whole second to try again.
const BACKLOG: u32 = 4096;

impl Service {
    pub fn listen(&self, address: SocketAddr, routes: Router) -> anyhow::Result<()> {
        let listener = bind(address).with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let (fabric, drain) = (self.fabric.clone(), self.drain.clone());
        let ready = async move || match fabric.is_ready() && !drain.is_cancelled() {
            true => (StatusCode::OK, "ready\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        };
        let routes = routes.route("/healthz", get(async || "alive\n")).route("/readyz", get(ready));
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        // The make-service form shares one router, where the plain form rebuilds it for each connection.
        let server = axum::serve(listener, routes.into_make_service());
        self.servers.spawn(server.with_graceful_shutdown(self.drain.clone().cancelled_owned()).into_future());
        Ok(())
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
