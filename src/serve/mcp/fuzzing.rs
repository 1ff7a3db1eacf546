//! Runs the request decoder on arbitrary input, for property tests and the fuzzer. No tool is
//! executed.

use super::framing::Reader;
use super::message::{self, Message};
use crate::tools::{self, raw};

/// Splits `stream` into messages, decodes them, and coerces the arguments of each tool call.
/// Returns the number of calls that would have run.
pub fn try_decoding(stream: &[u8]) -> usize {
    let mut reader = Reader::new(stream);
    let mut accepted = 0;
    while let Some((frame, _)) = reader.next().expect("a slice can be read") {
        match message::decode(&frame) {
            Ok(Message::Request(request)) => {
                let params = raw::entries(request.params).unwrap_or_default();
                let name = raw::find(&params, "name")
                    .and_then(raw::text)
                    .filter(|_| request.method == "tools/call");
                accepted += usize::from(match name {
                    Some(name) => tools::try_coercing(
                        &name,
                        raw::find(&params, "arguments").unwrap_or("null"),
                    ),
                    None => tools::try_coercing(&request.method, request.params),
                });
            }
            Ok(Message::Batch(_) | Message::Response) => {}
            Err(response) => {
                let response = serde_json::to_value(response).expect("a response is JSON");
                assert!(response["error"]["data"]["hint"].is_string(), "{response}");
            }
        }
    }
    accepted
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const CALL: &[u8] = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"task_create_batch","arguments":{"namespace_id":"p","tasks":[{"taskId":"a","title":"\u540d","priority":"3","tags":"[\"x\"]","metadata":{"n":1}}]}}}"#;

    #[test]
    fn a_damaged_line_does_not_affect_the_next_one() {
        let noise: [&[u8]; 12] = [
            b"\"", b"\\", b"{", b"}", b"[", b"]", b",", b":", b"null", b"\\ud800", b"\xff",
            b"1e999",
        ];
        let mut rng = Rng::with_seed(1);
        let mut survivors = 0;
        for _ in 0..3000 {
            let mut line = CALL.to_vec();
            for _ in 0..rng.usize(1..4) {
                let start = rng.usize(..line.len());
                line.splice(
                    start..line.len().min(start + rng.usize(..6)),
                    rng.choice(noise).unwrap().iter().copied(),
                );
            }
            let alone = try_decoding(&line);
            assert_eq!(
                try_decoding(&[&line, &b"\n"[..], CALL].concat()),
                alone + 1,
                "{}",
                line.escape_ascii()
            );
            survivors += alone;
        }
        assert!(
            (1..3000).contains(&survivors),
            "the damage must be neither always fatal nor always harmless"
        );
    }

    #[test]
    fn every_call_is_decoded_in_any_mix_of_framings() {
        let mut rng = Rng::with_seed(2);
        for calls in 0..40 {
            let frame = |_| match rng.u8(..4) {
                0 => [CALL, b"\n"].concat(),
                1 => [b"\r\n", CALL, b"\r\n"].concat(),
                2 => [
                    format!("Content-Length: {}\r\n\r\n", CALL.len()).as_bytes(),
                    CALL,
                ]
                .concat(),
                _ => [
                    format!("content-type: json\ncontent-length:{}\n\n", CALL.len()).as_bytes(),
                    CALL,
                ]
                .concat(),
            };
            assert_eq!(
                try_decoding(&(0..calls).flat_map(frame).collect::<Vec<u8>>()),
                calls
            );
        }
    }
}
