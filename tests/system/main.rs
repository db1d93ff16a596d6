//! The whole system: its machines in a simulation, and its binaries from outside.

mod api;
mod effects;
mod healing;
mod real_parts;
mod services;
mod simulation;
mod stage;
mod survival;
mod teamwork;
