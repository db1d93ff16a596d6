use std::path::Path;

use planaria_critic::QUESTION;
use planaria_proto::{Answer, Assignment, Brief, FaultClass, JobKind, Reflection, Verdict, outcome};
use planaria_team::Team;

fn team() -> Team {
    let source = "
name: t
models: { cheap: { provider: ollama, model: a }, strict: { provider: ollama, model: b } }
agents: { clerk: { model: cheap, checks: [{ judge: Is polite. }, { judge: Promises no date. }] } }
critic: { model: strict }";
    Team::parse(Path::new("team.yaml"), source).unwrap()
}

fn job(kind: JobKind) -> Assignment {
    let brief = Brief {
        agent: "clerk".into(),
        answer: Some(Answer { text: "the answer".into(), is_json: false }),
        calls: "the calls".into(),
        reflections: vec![
            Reflection { fix: "the old fix".into(), ..Reflection::default() },
            Reflection { evidence: "the evidence".into(), ..Reflection::default() },
        ],
        ..Brief::default()
    };
    Assignment { kind: kind.into(), brief: Some(brief), ..Assignment::default() }
}

#[test]
fn the_judge_reads_the_criteria_and_reflection_reads_the_evidence() {
    let marks = ["the answer", "the calls", "Is polite.", "Promises no date.", "the evidence", "the old fix"];
    for (kind, expected) in [(JobKind::Judge, "111100"), (JobKind::Reflect, "110011")] {
        let (_, user) = (QUESTION.word)(&team(), &job(kind));
        let found: String = marks.iter().map(|mark| if user.contains(mark) { '1' } else { '0' }).collect();
        assert_eq!(found, expected, "{user}");
    }
}

#[test]
fn only_a_plain_true_passes() {
    let read = |text| (QUESTION.read)(&team(), &job(JobKind::Judge), text);
    assert_eq!(
        read("```json\n{\"pass\": true}\n```"),
        Ok(outcome::Kind::Judged(Verdict { pass: true, reason: "".into() }))
    );
    for text in ["pass", "true", r#"{"pass": "false"}"#, r#"{"reason": "fine"}"#, r#"{"pass": true"#, r#"[true, "x"]"#]
    {
        assert_eq!(read(text).unwrap_err().class(), FaultClass::BadReply, "{text}");
    }
}

#[test]
fn a_score_outside_its_scale_is_asked_for_again() {
    let read = |score| (QUESTION.read)(&team(), &job(JobKind::Score), &format!(r#"{{"score": {score}}}"#));
    assert!(matches!(read("0.5"), Ok(outcome::Kind::Scored(scored)) if scored.score == 0.5));
    assert_eq!(["7", "-1", "null"].map(|score| read(score).unwrap_err().class()), [FaultClass::BadReply; 3]);
}
