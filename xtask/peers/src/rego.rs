//! regorus, by its interpreter and by its virtual machine. The faster counts.

use std::cell::RefCell;

use anyhow::Result;
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use regorus::{Engine, Value};
use toolgate_domain::Verdict;

use crate::{Side, round};

const RULE: &str = "data.bench.verdict";

fn verdict(answer: Value) -> Result<Verdict> {
    Ok(answer.as_string().map_err(|_| anyhow::anyhow!("regorus gave {answer}"))?.parse()?)
}

pub fn sides(
    policy: &str,
    data: &serde_json::Value,
    inputs: &[serde_json::Value],
) -> Result<[Side<'static>; 2]> {
    let value = |json: &serde_json::Value| Value::from_json_str(&json.to_string());
    let (data, inputs) = (value(data)?, inputs.iter().map(value).collect::<Result<Vec<_>>>()?);
    let mut engine = Engine::new();
    engine.add_policy("bench.rego".into(), policy.into())?;
    engine.add_data(data.clone())?;

    let mut machine = RegoVM::new();
    machine.load_program(Compiler::compile_from_policy(
        &engine.clone().compile_with_entrypoint(&RULE.into())?,
        &[RULE],
    )?);
    machine.set_data(data)?;

    let (engine, machine, same_inputs) =
        (RefCell::new(engine), RefCell::new(machine), inputs.clone());
    let interpret = move |input: &Value| {
        let mut engine = engine.borrow_mut();
        engine.set_input(input.clone());
        verdict(engine.eval_rule(RULE.into())?)
    };
    let run = move |input: &Value| {
        let mut machine = machine.borrow_mut();
        machine.set_input(input.clone());
        verdict(machine.execute()?)
    };
    Ok([Box::new(move || round(&inputs, &interpret)), Box::new(move || round(&same_inputs, &run))])
}
