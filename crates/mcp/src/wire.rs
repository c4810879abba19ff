//! JSON-RPC messages, one a line.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolgate_domain::{StrictJson, limits};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;

/// Reads the next line into `line`. Says false at the end.
pub fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    line.shrink_to(64 << 10);
    let length = input.take(limits::MCP_MESSAGE_BYTES as u64 + 1).read_until(b'\n', line)?;
    if length > limits::MCP_MESSAGE_BYTES { Err(too_large()) } else { Ok(length > 0) }
}

pub fn too_large() -> io::Error {
    io::Error::other(format!("sent a message of over {} MiB", limits::MCP_MESSAGE_BYTES >> 20))
}

/// Makes a message one line. Some readers also end a line at a lone carriage return, and would
/// find a second message inside the one that was judged.
pub fn as_one_line(message: &mut Vec<u8>) {
    message.truncate(message.trim_ascii_end().len());
    message
        .iter_mut()
        .for_each(|byte| *byte = if matches!(*byte, b'\r' | b'\n') { b' ' } else { *byte });
    if message.starts_with("\u{feff}".as_bytes()) {
        message.drain(..3);
    }
    message.push(b'\n');
}

pub fn line(message: &Value) -> Vec<u8> {
    format!("{message}\n").into()
}

/// If the client has gone, the end of its input stops the proxy.
pub fn tell_client(line: &[u8]) {
    let _ = io::stdout().lock().write_all(line);
}

pub fn answer(id: &Value, result: Value) -> Vec<u8> {
    line(&json!({ "jsonrpc": "2.0", "id": id, "result": result }))
}

pub fn error(id: &Value, code: i64, message: &str) -> Vec<u8> {
    line(
        &json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": format!("Toolgate: {message}") } }),
    )
}

pub fn cancellation(id: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

/// A client's message, if every reader would take it the same way.
pub fn read_strictly(line: &[u8]) -> Result<Value, (i64, String)> {
    let StrictJson(message) =
        serde_json::from_slice(line).map_err(|error| (PARSE_ERROR, error.to_string()))?;
    // Some decoders ignore the letter case of names.
    let has_twin = |object: Option<&Value>, names: &[&str]| {
        let mut keys =
            object.and_then(Value::as_object).into_iter().flat_map(|members| members.keys());
        keys.any(|key| {
            !names.contains(&key.as_str())
                && names.contains(&key.to_uppercase().to_lowercase().as_str())
        })
    };
    let fault = if !message.is_object() {
        "a message is one JSON object; batches are not taken"
    } else if has_twin(Some(&message), &["id", "method", "params"])
        || has_twin(message.get("params"), &["name", "arguments"])
    {
        "write the names of a message's members in lower case"
    } else if message.get("method").is_some_and(|method| !method.is_string()) {
        "a method is a string"
    } else {
        return Ok(message);
    };
    Err((INVALID_REQUEST, fault.into()))
}

/// A server's message, with its bulk left unread.
#[derive(Deserialize)]
pub struct Envelope<'m> {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(borrow)]
    pub result: Option<&'m RawValue>,
}

pub fn text_at<'m>(message: &'m Value, pointer: &str) -> Option<&'m str> {
    message.pointer(pointer)?.as_str()
}

/// A member of the `_meta` that each request carries in the stateless era.
pub fn meta<'m>(message: &'m Value, name: &str) -> Option<&'m Value> {
    message.pointer("/params/_meta")?.get(format!("io.modelcontextprotocol/{name}"))
}

pub fn is_stateless(message: &Value) -> bool {
    meta(message, "protocolVersion").is_some()
}

pub type Members = BTreeMap<String, Box<RawValue>>;

/// The message with the members of one of its objects changed. All other values stay as they were written.
pub fn edited(
    line: &[u8],
    object: &str,
    edit: impl FnOnce(&mut Members) -> serde_json::Result<()>,
) -> serde_json::Result<Vec<u8>> {
    let mut message: Members = serde_json::from_slice(line)?;
    let mut members = serde_json::from_str(message.get(object).map_or("{}", |raw| raw.get()))?;
    edit(&mut members)?;
    message.insert(object.into(), to_raw_value(&members)?);
    Ok((serde_json::to_string(&message)? + "\n").into())
}
