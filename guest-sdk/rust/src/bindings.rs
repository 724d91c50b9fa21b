//! The Rust code that wit-bindgen generates from the WIT.
//!
//! Imports and exports are generated apart, so that a component exports only what its macro asks
//! for. The linker drops the imports that it does not call.
#![allow(dead_code, missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks, clippy::too_many_arguments)]

wit_bindgen::generate!({
    path: "../../wit",
    inline: "package weir:sdk-imports; world all {
        import weir:streams/inputs@1.1.0;
        import weir:streams/outputs@1.1.0;
        import weir:streams/telemetry@1.1.0;
        import weir:streams/metrics@1.1.0;
        import weir:streams/tables@1.1.0;
        import weir:streams/clock@1.1.0;
        import weir:streams/state@1.1.0;
        import weir:streams/timers@1.1.0;
        import weir:streams/spans@1.1.0;
    }",
    world: "weir:sdk-imports/all",
    additional_derives: [PartialEq],
    generate_all,
});

/// The exports of a stream part.
pub mod processor {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package weir:sdk-processor; world processes { export weir:streams/processor@1.1.0; }",
        world: "weir:sdk-processor/processes",
        with: { "weir:streams/types@1.1.0": crate::bindings::weir::streams::types },
        pub_export_macro: true,
        export_macro_name: "export_processor",
        generate_all,
    });
}

/// The further export of a stream part that sets timers.
pub mod timer_handler {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package weir:sdk-timer-handler; world fires { export weir:streams/timer-handler@1.1.0; }",
        world: "weir:sdk-timer-handler/fires",
        with: {
            "weir:streams/types@1.1.0": crate::bindings::weir::streams::types,
            "weir:streams/timers@1.1.0": crate::bindings::weir::streams::timers,
        },
        pub_export_macro: true,
        export_macro_name: "export_timer_handler",
        generate_all,
    });
}

/// The exports of the reducer of an aggregate or a window.
pub mod reducer {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package weir:sdk-reducer; world reduces { export weir:streams/reducer@1.1.0; }",
        world: "weir:sdk-reducer/reduces",
        with: { "weir:streams/types@1.1.0": crate::bindings::weir::streams::types },
        pub_export_macro: true,
        export_macro_name: "export_reducer",
        generate_all,
    });
}
