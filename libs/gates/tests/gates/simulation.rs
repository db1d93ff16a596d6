//! Seeded runs of several processes whose reads, writes, starts and cancellations interleave on a made-up clock.

use std::time::Duration;

use fastrand::Rng;
use planaria_gates::rules::{Admission, Board, Keeper, Micros, Plan, SECOND};
use planaria_proto::{Fault, FaultClass};
use planaria_team::Limits;

use crate::{WAIT, at_a_rate, at_a_time, fault};

const TICK: Micros = SECOND / 200;

struct Process {
    keeper: Keeper<Micros>,
    round: Round,
    /// Each with its caller's arrival.
    admitted: Vec<(Micros, Admission)>,
    running: Vec<(usize, Admission)>,
}

enum Round {
    DueAt(Micros),
    Planned(u64, Plan),
    Written(Plan),
}

struct Call {
    arrived: Micros,
    started: Micros,
    ended: Micros,
    fault: Option<Fault>,
    was_open: bool,
}

struct World {
    dice: Rng,
    now: Micros,
    processes: Vec<Process>,
    board: (u64, Board),
    calls: Vec<Call>,
    has_opened: bool,
}

/// How long a call that starts at this time takes, and how it ends.
type Target = fn(&mut Rng, Micros) -> (Micros, Option<FaultClass>);

impl World {
    fn new(seed: u64, processes: usize, limits: Limits) -> Self {
        let process = |n: usize| Process {
            keeper: Keeper::new(n.to_string(), limits),
            round: Round::DueAt(0),
            admitted: Vec::new(),
            running: Vec::new(),
        };
        let (dice, processes) = (Rng::with_seed(seed), (0..processes).map(process).collect());
        Self { dice, now: SECOND, processes, board: Default::default(), calls: Vec::new(), has_opened: false }
    }

    /// `demand` is the chance that a caller arrives, for each process and tick. Some cancel.
    fn run(&mut self, seconds: u64, demand: f64, target: Target) {
        for _ in 0..seconds * SECOND / TICK {
            self.now += TICK;
            for who in 0..self.processes.len() {
                if self.dice.f64() < demand {
                    let process = &mut self.processes[who];
                    let ticket = process.keeper.join(Some(WAIT), self.now + who as u64, self.now + who as u64);
                    if self.dice.u8(..20) == 0 {
                        process.keeper.leave(self.dice.u64(..=ticket));
                    }
                }
                self.move_calls(who, target);
                if self.dice.bool() {
                    self.move_round(who);
                }
            }
        }
    }

    fn move_calls(&mut self, who: usize, target: Target) {
        let (Process { keeper, round, admitted, running }, now) = (&mut self.processes[who], self.now + who as u64);
        let mut is_news = false;
        for (call, admission) in running.extract_if(.., |(call, _)| self.calls[*call].ended <= now) {
            is_news |= keeper.finish(admission, self.calls[call].fault.as_ref(), now);
            self.has_opened |= keeper.is_open();
        }
        if let Some((arrived, mut admission)) = admitted.pop_if(|_| self.dice.u8(..4) > 0) {
            if self.dice.u8(..20) == 0 {
                is_news |= keeper.release(admission, now);
            } else {
                keeper.start(&mut admission, now);
                let (takes, class) = target(&mut self.dice, now);
                let (ended, fault, was_open) = (now + takes, class.map(fault), keeper.is_open());
                running.push((self.calls.len(), admission));
                self.calls.push(Call { arrived, started: now, ended, fault, was_open });
            }
        }
        if let (Round::DueAt(time), true) = (round, is_news) {
            *time = 0;
        }
    }

    fn move_round(&mut self, who: usize) {
        let (process, now) = (&mut self.processes[who], self.now + who as u64);
        process.round = match std::mem::replace(&mut process.round, Round::DueAt(0)) {
            Round::DueAt(time) if time > now => Round::DueAt(time),
            Round::DueAt(_) => Round::Planned(self.board.0, process.keeper.plan(Some(self.board.1.clone()), now)),
            Round::Planned(position, plan) => match plan.board_to_write() {
                Some(_) if position != self.board.0 => Round::DueAt(now + self.dice.u64(..8 * TICK)),
                Some(board) => {
                    self.board = (position + 1, board.clone());
                    Round::Written(plan)
                }
                None => Round::Written(plan),
            },
            Round::Written(plan) => {
                let (answers, pause) = process.keeper.settle(plan, now);
                process.admitted.extend(answers.into_iter().map(|(arrived, answer)| (arrived, answer.unwrap())));
                Round::DueAt(now + pause.unwrap_or_default().as_micros() as Micros)
            }
        };
    }

    fn kill_one(&mut self) {
        for (call, _) in self.processes.pop().unwrap().running {
            self.calls[call].ended = self.now;
        }
    }
}

fn healthy(dice: &mut Rng, _: Micros) -> (Micros, Option<FaultClass>) {
    (dice.u64(1..SECOND / 2), None)
}

#[test]
fn limits_hold_and_work_goes_on_when_a_process_dies() {
    for seed in 0..30 {
        let mut dice = Rng::with_seed(seed);
        let (slots, calls, per) = (dice.u32(1..6), dice.u32(1..12), dice.u64(SECOND / 4..2 * SECOND));
        let rate = at_a_rate(calls, Duration::from_micros(per));
        let limits = [at_a_time(slots), rate, Limits { concurrency: Some(slots), ..rate }][seed as usize % 3];
        let mut world = World::new(seed, 3, limits);
        world.run(dice.u64(2..5), 0.05, healthy);
        world.kill_one();
        world.run(12, 0.05, healthy);

        for call in &world.calls {
            let earlier = || world.calls.iter().filter(|other| other.started <= call.started);
            let running = earlier().filter(|other| other.ended > call.started).count();
            let recent = earlier().filter(|other| other.started + per > call.started).count();
            assert!(limits.concurrency.is_none() || running <= slots as usize, "seed {seed}");
            assert!(limits.rate.is_none() || recent <= calls as usize, "seed {seed}");
        }
        assert!(world.calls.last().unwrap().started > world.now - 3 * SECOND, "seed {seed} is stuck");
    }
}

#[test]
fn one_slot_goes_to_callers_in_the_order_of_their_arrival_in_any_process() {
    for seed in 0..10 {
        let mut world = World::new(seed, 3, at_a_time(1));
        world.run(15, 0.02, healthy);
        // At first, some lines are not on the board yet.
        let arrivals: Vec<_> = world.calls.iter().skip(10).map(|call| call.arrived).collect();
        assert!(arrivals.len() > 10 && arrivals.is_sorted(), "seed {seed}: {arrivals:?}");
    }
}

#[test]
fn random_faults_do_not_open_the_breaker() {
    for seed in 0..12 {
        let mut world = World::new(seed, 1 + seed as usize % 3, Limits::default());
        let flaky: Target = |dice, _| match dice.u8(..8) {
            0 => (2 * SECOND, Some(FaultClass::Timeout)),
            1 => (TICK, Some(FaultClass::Unavailable)),
            _ => (dice.u64(1..4 * TICK), None),
        };
        for _ in 0..3 {
            world.run(2, 0.5, flaky);
            // Only the hung calls are left, and they end in a bunch.
            world.run(3, 0.0, flaky);
        }
        assert!(!world.has_opened, "seed {seed}");
    }
}

#[test]
fn an_outage_gets_one_probe_a_pause_and_its_end_frees_everyone() {
    const BACK_AT: Micros = 14 * SECOND;
    for seed in 0..20 {
        let mut world = World::new(seed, 3, Limits::default());
        world.run(20, 0.05, |dice, now| (dice.u64(1..SECOND / 2), (now < BACK_AT).then_some(FaultClass::Unavailable)));

        let outage: Vec<_> = world.calls.iter().filter(|call| (4 * SECOND..BACK_AT).contains(&call.started)).collect();
        assert!(outage.len() >= 3 && outage.iter().all(|call| call.was_open), "seed {seed}");
        assert!(outage.windows(2).all(|pair| pair[1].started >= pair[0].ended + 2 * SECOND), "seed {seed}");
        assert!(world.processes.iter().all(|process| !process.keeper.is_open()), "seed {seed}");
        assert!(world.calls.len() > 400, "seed {seed}");
    }
}

#[test]
fn a_high_rate_keeps_the_board_small() {
    let mut world = World::new(0, 1, at_a_rate(1_000_000, Duration::from_secs(30)));
    world.run(40, 0.5, healthy);
    assert!(world.calls.len() > 3000 && serde_json::to_vec(&world.board.1).unwrap().len() < 20_000);
}
