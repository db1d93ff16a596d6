//! A run's tasks, and who waits for whom. The counts beside the list keep each event's cost flat in a large plan.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use planaria_proto::Plan;

use crate::{Stage, Task};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub tasks: IndexMap<String, Task>,
    /// The places of the tasks whose stage is due.
    pub due: BTreeSet<usize>,
    pub settled: usize,
    /// The place of the task that gives the run's output.
    last: usize,
}

impl Graph {
    pub fn last_task(&self) -> Option<&Task> {
        self.tasks.get_index(self.last).map(|(_, task)| task)
    }

    /// The task, and all that need it, short of the final answer.
    pub fn doomed_with(&self, place: usize) -> IndexSet<usize> {
        let mut doomed = IndexSet::from([place]);
        let mut visited = 0;
        while let Some(&next) = doomed.get_index(visited) {
            let dependents = self.tasks[next].dependents.iter().copied();
            doomed.extend(dependents.filter(|&it| it != self.last && !self.tasks[it].stage.is_settled()));
            visited += 1;
        }
        doomed
    }

    pub(crate) fn adopt(&mut self, plan: &Plan) -> Option<()> {
        let task = |planned: &planaria_proto::PlannedTask| Task { planned: planned.clone(), ..Task::default() };
        self.tasks = plan.tasks.iter().map(|planned| (planned.id.clone(), task(planned))).collect();
        self.last = self.tasks.len().checked_sub(1)?;
        (0..self.tasks.len()).try_for_each(|place| self.link(place))
    }

    pub(crate) fn replace(&mut self, id: &str, plan: &Plan) -> Option<()> {
        let (failed, first_new) = (self.tasks.get_index_of(id)?, self.tasks.len());
        for place in self.doomed_with(failed) {
            self.set_stage(place, Stage::Replaced);
        }
        for planned in &plan.tasks {
            let task = Task { dependents: vec![self.last], ..self.tasks[failed].replacement(planned.clone()) };
            self.tasks.insert(planned.id.clone(), task).is_none().then_some(())?;
        }
        (first_new..self.tasks.len()).try_for_each(|place| self.link(place))?;

        let others =
            self.tasks.values().enumerate().filter(|(place, it)| *place != self.last && it.stage != Stage::Replaced);
        self.tasks[self.last].planned.needs = others.map(|(_, task)| task.planned.id.clone()).collect();
        self.set_stage(self.last, Stage::Blocked(self.tasks.len() - self.settled - 1));
        Some(())
    }

    fn link(&mut self, place: usize) -> Option<()> {
        let mut unmet = 0;
        for need in self.tasks[place].planned.needs.clone() {
            let needed = self.tasks.get_mut(&need)?;
            if needed.stage != Stage::Finished {
                needed.dependents.push(place);
                unmet += 1;
            }
        }
        self.set_stage(place, if unmet > 0 { Stage::Blocked(unmet) } else { Stage::Ready });
        Some(())
    }

    /// Moves a task to the stage that `change` returns.
    pub(crate) fn change(&mut self, id: &str, change: impl FnOnce(&mut Task) -> Stage) -> Option<()> {
        let (place, _, task) = self.tasks.get_full_mut(id)?;
        let stage = change(task);
        self.set_stage(place, stage);
        Some(())
    }

    pub(crate) fn renew(&mut self) {
        for place in self.due.clone() {
            let stage = self.tasks[place].renew();
            self.set_stage(place, stage);
        }
    }

    fn set_stage(&mut self, place: usize, stage: Stage) {
        set_member(&mut self.due, place, stage.is_due());
        self.settled += usize::from(stage.is_settled());
        let freed =
            if stage == Stage::Finished { std::mem::take(&mut self.tasks[place].dependents) } else { Vec::new() };
        self.tasks[place].stage = stage;
        for dependent in freed {
            if let Stage::Blocked(needs) = self.tasks[dependent].stage {
                self.set_stage(dependent, if needs > 1 { Stage::Blocked(needs - 1) } else { Stage::Ready });
            }
        }
    }
}

pub(crate) fn set_member<T: Ord>(set: &mut BTreeSet<T>, value: T, is_member: bool) {
    if is_member {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}
