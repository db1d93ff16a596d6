//! The whole system: its machines in a simulation, and its binaries from outside.

mod api;
mod context;
mod contracts;
mod effects;
mod fallbacks;
mod healing;
mod ladder;
mod real_parts;
mod services;
mod simulation;
mod stage;
mod survival;
mod teamwork;
