mod arguments;
mod commands;
mod http;
mod mcp_http;
mod mcp_stdio;
mod redirects;
mod support;
