//! Stories of the breaker and of holds, on a made-up clock.

use planaria_gates::Patience;
use planaria_gates::rules::{Answer, Board, Keeper, Micros, SECOND};
use planaria_proto::Fault;
use planaria_proto::FaultClass::{Auth, RateLimit, Timeout, Unavailable};
use planaria_team::Limits;

use crate::{SKIP, WAIT, fault, retry_after};

const DAY: Micros = 86_400 * SECOND;

/// Two processes with the default breaker: ten failures, a pause of 2 s, and ten minutes until it gives up.
struct Story {
    keepers: [Keeper<()>; 2],
    board: Board,
    now: Micros,
}

impl Story {
    fn new() -> Self {
        let keepers = ["a", "b"].map(|name| Keeper::new(name.into(), Limits::default()));
        Self { keepers, board: Board::default(), now: 100 * DAY }
    }

    fn opened() -> Self {
        let mut story = Self::new();
        for n in 1..=10 {
            assert_eq!(story.call(n % 2, Some(fault(Unavailable))), n == 10);
        }
        story
    }

    fn round(&mut self, who: usize) -> Option<Answer> {
        self.now += 1;
        let plan = self.keepers[who].plan(Some(self.board.clone()), self.now);
        if let Some(board) = plan.board_to_write() {
            self.board = board.clone();
        }
        self.keepers[who].settle(plan, self.now).0.pop().map(|((), answer)| answer)
    }

    /// `None` if the caller would wait.
    fn ask(&mut self, who: usize, patience: Patience) -> Option<Answer> {
        let ticket = self.keepers[who].join(Some(patience), (), self.now);
        let mut answer = self.round(who);
        self.keepers[who].leave(ticket);
        if let Some(Ok(admission)) = &mut answer {
            self.keepers[who].start(admission, self.now);
        }
        answer
    }

    fn finish(&mut self, who: usize, answer: Option<Answer>, fault: Option<Fault>) -> bool {
        self.now += 1;
        self.keepers[who].finish(answer.expect("it had to wait").unwrap(), fault.as_ref(), self.now);
        self.round(who);
        self.keepers[who].is_open()
    }

    fn call(&mut self, who: usize, fault: Option<Fault>) -> bool {
        let answer = self.ask(who, WAIT);
        self.finish(who, answer, fault)
    }

    fn refusal(&mut self, who: usize, patience: Patience) -> Fault {
        let refusal = self.ask(who, patience).expect("it had to wait").unwrap_err();
        assert!(refusal.is_down && refusal.not_done);
        refusal
    }
}

#[test]
fn any_answer_ends_a_streak_and_a_rate_limit_counts_as_neither() {
    let mut story = Story::new();
    for ending in [None, Some(fault(Auth)), Some(fault(RateLimit))] {
        assert!((0..9).all(|_| !story.call(0, Some(fault(Timeout)))));
        assert!(!story.call(1, ending));
    }
    assert!(story.call(0, Some(fault(Timeout))));
}

#[test]
fn hung_calls_do_not_count_once_a_later_call_has_succeeded() {
    for other in [0, 1] {
        let mut story = Story::new();
        let hung: Vec<_> = (0..50).map(|_| story.ask(0, WAIT)).collect();
        story.call(other, None);
        story.round(0);
        assert!(hung.into_iter().all(|call| !story.finish(0, call, Some(fault(Timeout)))));
    }
}

#[test]
fn slow_successes_end_a_streak_of_quick_failures() {
    let mut story = Story::new();
    let slow: Vec<_> = (0..50).map(|_| story.ask(0, WAIT)).collect();
    for call in slow {
        assert!(!story.call(0, Some(fault(Unavailable))));
        story.finish(0, call, None);
    }
}

#[test]
fn there_is_one_probe_a_pause_until_one_succeeds() {
    let mut story = Story::opened();
    for outcome in [Some(fault(Timeout)), Some(fault(RateLimit)), None] {
        story.now += SECOND;
        assert!(story.ask(1, WAIT).is_none() && !story.refusal(0, SKIP).is_lasting);
        story.now += SECOND;
        let probe = story.ask(0, SKIP);
        assert!(story.ask(0, WAIT).is_none() && story.ask(1, WAIT).is_none());
        assert_eq!(story.finish(0, probe, outcome.clone()), outcome.is_some());
    }
    assert!((0..20).all(|_| story.ask(1, SKIP).unwrap().is_ok()));
}

#[test]
fn a_slow_probe_keeps_its_turn_only_while_its_process_lives() {
    let mut story = Story::opened();
    story.now += 2 * SECOND;
    story.ask(0, WAIT).unwrap().unwrap();
    for _ in 0..30 {
        story.now += SECOND;
        story.round(0);
        assert!(story.ask(1, WAIT).is_none());
    }
    story.now += 5 * SECOND;
    assert!(!story.call(1, None));
}

#[test]
fn a_long_outage_gives_up_and_can_still_end() {
    for (failure, gap) in [(fault(Timeout), 2), (retry_after(Unavailable, 60_000), 60)] {
        let mut story = Story::opened();
        story.now += 2 * SECOND;
        for seconds in (2..=602).step_by(gap as usize) {
            story.call(0, Some(failure.clone()));
            assert_eq!(story.ask(1, WAIT).is_some_and(|answer| answer.unwrap_err().is_lasting), seconds >= 600);
            story.now += gap * SECOND;
        }
        assert!(!story.call(1, None));
    }
}

#[test]
fn the_outage_of_yesterday_earns_a_probe_and_a_fresh_wait() {
    let mut story = Story::opened();
    story.now += DAY;
    let probe = story.ask(0, WAIT);
    assert!(story.ask(0, WAIT).is_none() && story.ask(1, WAIT).is_none());
    assert!(story.finish(0, probe, Some(fault(Timeout))));
    assert!(story.ask(0, WAIT).is_none() && story.ask(1, WAIT).is_none());
}

#[test]
fn a_clock_that_is_set_back_does_not_keep_it_open() {
    let mut story = Story::opened();
    story.now -= DAY;
    assert!(!story.call(0, None) && !story.call(1, None));
}

#[test]
fn a_hold_lasts_five_minutes_at_most_and_its_last_second_is_waited_for() {
    let mut story = Story::new();
    assert!(!story.call(0, Some(retry_after(RateLimit, u64::MAX))));
    let within = |seconds: u64| Patience { deadline_ms: story.now / 1000 + seconds * 1000, ..WAIT };
    let (hurried, patient) = (within(299), within(301));
    assert!(story.refusal(1, hurried).is_lasting && story.ask(1, patient).is_none());
    assert_eq!(story.refusal(1, SKIP).class(), RateLimit);

    story.now += 299 * SECOND;
    assert!(story.ask(1, SKIP).is_none());
    story.now += SECOND;
    story.call(1, None);
}
