//! Who plans: a `planner`, a fixed `plan`, or nobody.

use indexmap::IndexSet;
use planaria_proto::PlannedTask;

use super::{AGENT, Keys, Reader, Section};
use crate::error::Mistake;
use crate::wording::{quoted, suggestion};
use crate::yaml::Node;
use crate::{Agent, PlanFault, Planner, Planning, check_plan};

const PLANNER: Keys = Keys { known: &["model", "instructions", "output", "checks", "share_goal"], unsupported: &[] };
const TASK: Keys = Keys { known: &["id", "agent", "goal", "needs"], unsupported: &["for_each", "tolerate", "batch"] };

impl Reader<'_> {
    pub(super) fn planning(&mut self, team: &Section, first_agent: Option<&Agent>) -> Option<Planning> {
        match (team.get("planner"), team.get("plan")) {
            (Some(planner), None) => self.planner(planner, first_agent).map(Planning::Planner),
            (None, Some(plan)) => self.fixed_plan(plan).map(Planning::Fixed),
            (Some(planner), Some(plan)) => {
                self.planner(planner, first_agent);
                self.fixed_plan(plan);
                let help = "keep `planner` to let a model choose the tasks, or `plan` to fix them";
                self.refuse("conflict", plan, "the team has both `planner` and `plan`".into(), help)
            }
            (None, None) => {
                let second = team.get("agents").and_then(|agents| agents.entries().nth(1));
                if let Some((_, second)) = second.filter(|_| !team.is_misspelt("planner") && !team.is_misspelt("plan"))
                {
                    let message = "the team has several agents, but nothing gives them their tasks";
                    let help = "add `planner: { model: NAME }`, or a fixed `plan`";
                    self.note(Mistake::new("missing_key", &second.key_span, message, help));
                }
                Some(Planning::Single)
            }
        }
    }

    fn planner(&mut self, node: &Node, first_agent: Option<&Agent>) -> Option<Planner> {
        let section = self.section(node, "the planner", &PLANNER)?;
        let share_goal = self.flag(&section, "share_goal");
        let agent = self.answerer(&section, Vec::new())?;
        Some(Planner {
            agent: Agent { pool: first_agent?.pool.clone(), ..agent },
            share_goal: share_goal.unwrap_or(true),
        })
    }

    fn fixed_plan(&mut self, plan: &Node) -> Option<Vec<PlannedTask>> {
        let items = self.list(plan, "`plan`", "write each task as `- { id: first, agent: NAME, goal: TEXT }`")?;
        let read: Vec<_> = items.iter().enumerate().map(|(position, item)| self.task(item, position)).collect();
        // With a task unread, all that need it would be faulted too.
        let tasks: Vec<_> = read.into_iter().collect::<Option<_>>()?;
        for fault in check_plan(&tasks, |agent| self.definition(AGENT, agent).is_some()) {
            self.note_plan_fault(&fault, plan, &tasks);
        }
        Some(tasks)
    }

    fn task(&mut self, node: &Node, position: usize) -> Option<PlannedTask> {
        let id = node.get("id").and_then(Node::text);
        let what = id.map_or_else(|| format!("task {} of the plan", position + 1), |id| format!("task {}", quoted(id)));
        let task = self.section(node, &what, &TASK)?;
        let [id, agent, goal] = ["id", "agent", "goal"]
            .map(|key| self.required(&task, key).and_then(|node| self.text(node, &quoted(key))).map(String::from));
        let needs = task.get("needs").map(|node| self.words(node, "`needs`")).unwrap_or_default();
        let needs: IndexSet<_> = needs.into_iter().map(|(need, _)| need.to_owned()).collect();
        Some(PlannedTask { id: id?, agent: agent?, goal: goal?, needs: needs.into_iter().collect() })
    }

    fn note_plan_fault(&mut self, fault: &PlanFault, plan: &Node, tasks: &[PlannedTask]) {
        let field = |task: &usize, key| plan.items()[*task].get(key).unwrap_or(plan);
        let (at, help) = match fault {
            PlanFault::Empty => (plan, "list a task, or remove `plan`".into()),
            PlanFault::TooManyTasks(_) => (plan, "split the work into several runs".into()),
            PlanFault::BadId { task, .. } | PlanFault::DuplicateId { task, .. } => {
                (field(task, "id"), "give it another id".into())
            }
            PlanFault::EmptyGoal { task, .. } => (field(task, "goal"), "say what the agent is to do".into()),
            PlanFault::Cycle { task, .. } => (field(task, "needs"), "remove one of these needs".into()),
            PlanFault::UnknownAgent { task, id, agent } => {
                return self.note_undefined(AGENT, agent, field(task, "agent"), &format!("task {} names", quoted(id)));
            }
            PlanFault::UnknownNeed { task, need, .. } => {
                let needs = field(task, "needs");
                let ids: Vec<_> = tasks.iter().map(|task| task.id.as_str()).collect();
                (needs.items().iter().find(|item| item.text() == Some(need)).unwrap_or(needs), suggestion(need, &ids))
            }
        };
        self.note(Mistake::new("bad_plan", &at.span, fault.to_string(), help));
    }
}
