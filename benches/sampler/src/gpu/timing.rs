//! Times the routes to the GPU by the host's clock, so that packing and copies count.

use std::time::Instant;

use cfgzip_runtime::cuda::{Allowed, Batch, Bitmasks, ClassMap, Device, Element, Logits};
use cfgzip_runtime::sampler::Random;
use serde_json::{Value, json};

use super::Bench;
use super::engine::Engine;
use crate::Result;
use crate::workload::{Workload, median};

pub const MOST_ROWS: usize = 512;

pub fn time(workload: &mut Workload) -> Result<Value> {
    let (device, engine) = (Device::open(0)?, Engine::open()?);
    if engine.counts().is_some() {
        return Err("this is the emulator, whose times say nothing about a GPU".into());
    }
    let batches =
        [1, 8, 64, MOST_ROWS].map(|rows| time_batch(&engine, &device, workload, rows, 50));
    Ok(
        json!({ "device": engine.name, "batches": batches.into_iter().collect::<Result<Vec<_>>>()? }),
    )
}

/// Takes each route for a few small steps, so that the benchmark's own code has been run.
pub fn routes_run(Bench { engine, device, grammars, rng }: &mut Bench) -> Result<String> {
    let grammar = &grammars.0[2];
    let matchers = (0..4).map(|_| grammar.matcher(rng)).collect::<Result<_>>()?;
    time_batch(engine, device, &mut Workload::new(grammar.artifact.clone(), matchers), 2, 1)?;
    Ok("both masking routes give the same logits".into())
}

/// Microseconds a step, on each route, for `rows` evenly spaced masks of the workload.
fn time_batch(
    engine: &Engine,
    device: &Device,
    workload: &mut Workload,
    rows: usize,
    steps: usize,
) -> Result<Value> {
    let (width, stream, spacing) =
        (workload.logits.len(), engine.stream(), workload.matchers.len() / rows);
    let words = width.div_ceil(32);
    let bitmasks = workload.bitmasks()?;
    let bitmasks =
        bitmasks.chunks(words).skip(spacing / 2).step_by(spacing).collect::<Vec<_>>().concat();
    let matchers = workload.matchers.iter_mut().skip(spacing / 2).step_by(spacing);
    let masks = matchers.map(|matcher| Ok(matcher.mask()?)).collect::<Result<Vec<_>>>()?;

    let values = workload.logits.repeat(rows);
    let (source, target) = (engine.tensor(&values), engine.tensor(&values));
    let view = |address| Logits::new(address, Element::F32, [rows, width], width);
    let (fresh, logits) = (view(source.address)?, view(target.address)?);
    let (pinned, bits) = (engine.pinned(&bitmasks), engine.tensor(&vec![0u32; bitmasks.len()]));
    let bitmasks = Bitmasks::new(bits.address, [rows, words], words)?;
    let class_map = ClassMap::new(device, workload.artifact.owned_tables())?;
    let (mut batch, mut random) = (Batch::new(device, rows, width)?, Random::new(0));

    let time = |step: &mut dyn FnMut() -> Result<()>| {
        median(7, |_| {
            let start = Instant::now();
            (0..steps).try_for_each(|_| step())?;
            engine.synchronize();
            Ok(start.elapsed().as_secs_f64() * 1e6 / steps as f64)
        })
    };
    let class_route = time(&mut || {
        let mut staged = batch.stage(stream)?;
        for (row, &mask) in masks.iter().enumerate() {
            staged.push(row, Allowed::Mask(mask, &class_map))?;
        }
        staged.upload()?;
        // SAFETY: every tensor here waits for the stream before it is freed.
        unsafe { batch.mask(&logits, stream)? };
        Ok(())
    })?;
    let masked = target.read::<u32>();
    let device_copy = time(&mut || {
        target.enqueue_copy(&source);
        Ok(())
    })?;
    let bitmask_route = time(&mut || {
        bits.enqueue_upload(&pinned);
        // SAFETY: as above.
        unsafe { device.apply_bitmasks(&logits, &bitmasks, stream)? };
        Ok(())
    })?;
    assert!(masked == target.read::<u32>(), "the two routes masked differently");
    let sample = time(&mut || {
        let mut staged = batch.stage(stream)?;
        for (row, &mask) in masks.iter().enumerate() {
            staged.push_draw(
                row,
                Allowed::Mask(mask, &class_map),
                &workload.params,
                random.uniform(),
            )?;
        }
        staged.upload()?;
        // SAFETY: as above.
        unsafe { batch.sample(&fresh, None, stream)? };
        batch.request_tokens(stream)?;
        Ok(batch.await_tokens()?.try_for_each(|token| token.map(drop))?)
    })?;
    Ok(json!({
        "rows": rows, "class_route": class_route, "bitmask_route": bitmask_route,
        "device_copy": device_copy, "sample": sample,
    }))
}
