//! The host's side of the WIT.

use bytes::Bytes;
use wasmtime::component::{Linker, LinkerInstance, WasmStr};
use wasmtime::{Engine, Result, StoreContextMut, bail, ensure};

use super::staging::{Changes, Host};
use super::{World, spans, wasi, wit};
use crate::message::{Json, Message};
use crate::state::{Expiry, StateStore};
use crate::telemetry::check_subpart;

const LONGEST_STATE_KEY: usize = 4096;
/// What staging one small effect costs the host.
const EFFECT_BYTES: usize = 64;

type Cx<'a> = StoreContextMut<'a, Host>;

pub fn linker(engine: &Engine, world: World) -> Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasi::add_to(&mut linker)?;
    linker.instance("weir:streams/types@1.0.0")?;
    add_inputs(linker.instance("weir:streams/inputs@1.0.0")?)?;
    add_outputs(linker.instance("weir:streams/outputs@1.0.0")?, world)?;
    add_telemetry(linker.instance("weir:streams/telemetry@1.0.0")?)?;
    if matches!(world, World::Stateful | World::Converter) {
        add_state(linker.instance("weir:streams/state@1.0.0")?)?;
    }
    if world == World::Converter {
        spans::add_to(linker.instance("weir:streams/spans@1.0.0")?)?;
    }
    Ok(linker)
}

fn add_inputs(mut inputs: LinkerInstance<Host>) -> Result<()> {
    fn add<T: wasmtime::component::Lower + 'static>(
        inputs: &mut LinkerInstance<Host>,
        name: &str,
        read: fn(&Message) -> T,
    ) -> Result<()> {
        inputs.func_wrap(name, move |cx: Cx, (input,): (u32,)| Ok((read(cx.data().input(input)?),)))
    }
    add(&mut inputs, "key", |message| message.record.key.as_deref().map(Vec::from))?;
    add(&mut inputs, "headers", |message| {
        let headers = message.record.headers.iter();
        headers.map(|(name, value)| wit::Header { name: name.into(), value: value.map(Vec::from) }).collect::<Vec<_>>()
    })?;
    add(&mut inputs, "timestamp", |message| message.record.timestamp)?;
    add(&mut inputs, "topic", |message| message.origin.topic.to_string())?;
    add(&mut inputs, "partition", |message| message.origin.partition)?;
    add(&mut inputs, "offset", |message| message.origin.offset)
}

fn add_outputs(mut outputs: LinkerInstance<Host>, world: World) -> Result<()> {
    fn changes(host: &mut Host, world: World, output: u32, bytes: usize) -> Result<&mut Changes> {
        ensure!(world != World::Reducer, "a reducer cannot set an output's route, key, headers or timestamp");
        host.meter.spend_output(4 * EFFECT_BYTES + bytes)?;
        Ok(host.changes.entry(output).or_default())
    }
    outputs.func_wrap("fail", |mut cx: Cx, (input, reason): (u32, String)| {
        cx.data().input(input)?;
        cx.data_mut().fail(input, &reason);
        cx.data_mut().meter.spend_output(0)
    })?;
    outputs.func_wrap("set-route", move |mut cx: Cx, (output, route): (u32, String)| {
        changes(cx.data_mut(), world, output, route.len()).map(|changes| changes.route = Some(route))
    })?;
    outputs.func_wrap("set-key", move |mut cx: Cx, (output, key): (u32, Option<Vec<u8>>)| {
        let size = key.as_ref().map_or(0, Vec::len);
        changes(cx.data_mut(), world, output, size).map(|changes| changes.key = Some(key.map(Bytes::from)))
    })?;
    outputs.func_wrap("set-headers", move |mut cx: Cx, (output, headers): (u32, Vec<wit::Header>)| {
        let headers: crate::message::Headers =
            headers.iter().map(|header| (&header.name[..], header.value.as_deref())).collect();
        changes(cx.data_mut(), world, output, headers.packed().len()).map(|changes| changes.headers = Some(headers))
    })?;
    outputs.func_wrap("set-timestamp", move |mut cx: Cx, (output, timestamp): (u32, i64)| {
        changes(cx.data_mut(), world, output, 0).map(|changes| changes.timestamp = Some(timestamp))
    })
}

fn add_telemetry(mut telemetry: LinkerInstance<Host>) -> Result<()> {
    telemetry.func_wrap("count", count)?;
    telemetry.func_wrap("trace", |mut cx: Cx, (input, subpart, payload): (u32, String, Option<String>)| {
        trace(cx.data_mut(), input, &subpart, payload)
    })?;
    telemetry
        .func_wrap("is-traced", |cx: Cx, (input,): (u32,)| Ok((cx.data().voice.is_traced(cx.data().input(input)?),)))?;
    telemetry.func_wrap(
        "log",
        |cx: Cx, (input, level, text, attributes): (Option<u32>, wit::Level, WasmStr, Vec<wit::Attribute>)| {
            let corr = input.map(|input| cx.data().input(input)).transpose()?.and_then(Message::corr);
            cx.data().voice.logger.log(
                level.into(),
                corr,
                text.to_str(&cx)?,
                attributes.into_iter().map(Into::into).collect(),
            );
            Ok(())
        },
    )?;
    telemetry
        .func_wrap("is-logged", |cx: Cx, (level,): (wit::Level,)| Ok((cx.data().voice.logger.is_on(level.into()),)))
}

fn count(mut cx: Cx, (input, subpart, amount): (u32, WasmStr, u64)) -> Result<()> {
    cx.data().input(input)?;
    let subpart = subpart.to_str(&cx)?;
    let place = match cx.data().subparts.find(&subpart) {
        Some(place) => place,
        None => {
            let subpart = subpart.into_owned();
            let host = cx.data_mut();
            match host.subparts.admit(&host.voice, &subpart) {
                Ok(place) => place,
                Err(reason) => {
                    host.refuse(input, "count", &subpart, reason);
                    return Ok(());
                }
            }
        }
    };
    let host = cx.data_mut();
    host.reply.counts.push((input as usize, place, amount));
    host.meter.spend_output(EFFECT_BYTES)
}

fn trace(host: &mut Host, input: u32, subpart: &str, payload: Option<String>) -> Result<()> {
    let is_traced = host.voice.is_traced(host.input(input)?);
    let payload = payload.filter(|_| is_traced).map(|text| Json::parse(text.into(), host.limits.message_depth - 1));
    let payload = payload.transpose().map_err(|error| format!("its payload is {error}"));
    match check_subpart(&host.voice.part, subpart).map_err(String::from).and(payload) {
        Err(reason) => host.refuse(input, "trace", subpart, &reason),
        Ok(payload) => {
            let (message, traces) = (&host.inputs.0[host.inputs.1.start + input as usize], &mut host.reply.traces);
            let before = traces.size();
            host.voice.trace(subpart, message, payload.as_ref().map(|json| &json.bytes()[..]), traces);
            if traces.size() > before {
                host.reply.traced_inputs.push(input as usize);
                host.meter.spend_output(traces.size() - before)?;
            }
        }
    }
    Ok(())
}

fn add_state(mut state: LinkerInstance<Host>) -> Result<()> {
    state.func_wrap("get", |mut cx: Cx, (input, key): (u32, Vec<u8>)| {
        let Some((store, key)) = access(cx.data_mut(), input, &key, 0)? else { return Ok((None,)) };
        Ok((store.get(&key)?.map(Vec::from),))
    })?;
    state.func_wrap("set", |mut cx: Cx, (input, key, value, lifetime): (u32, Vec<u8>, Vec<u8>, Option<u64>)| {
        write(cx.data_mut(), input, &key, value.len(), |store, key| {
            let end = |lifetime| Expiry::on_the_clock(store.clock().saturating_add_unsigned(lifetime));
            store.put(key, &value, lifetime.map_or(Expiry::NEVER, end));
        })
    })?;
    state.func_wrap("delete", |mut cx: Cx, (input, key): (u32, Vec<u8>)| {
        write(cx.data_mut(), input, &key, 0, StateStore::delete)
    })
}

fn write(
    host: &mut Host,
    input: u32,
    key: &[u8],
    size: usize,
    change: impl FnOnce(&mut StateStore, Bytes),
) -> Result<()> {
    host.meter.spend_output(StateStore::OVERHEAD + key.len() + size)?;
    if let Some((store, key)) = access(host, input, key, size)? {
        change(store, key);
        host.reply.writers.push(input as usize);
    }
    Ok(())
}

/// The store and the guest's key in it, unless the sizes fail the input.
fn access<'h>(host: &'h mut Host, input: u32, key: &[u8], size: usize) -> Result<Option<(&'h mut StateStore, Bytes)>> {
    host.input(input)?;
    let Some((_, largest)) = host.state else { bail!("the guest has no state during this call") };
    if key.len() > LONGEST_STATE_KEY {
        host.fail(input, &format!("a state key has {} bytes, and may have {LONGEST_STATE_KEY}", key.len()));
    } else if StateStore::OVERHEAD + key.len() + size > largest {
        host.fail(
            input,
            &format!("a state value of {size} bytes is too large for the changelog, which takes {largest}"),
        );
    } else {
        return Ok(host.state.as_mut().map(|(store, _)| (store, [b"g", key].concat().into())));
    }
    Ok(None)
}
