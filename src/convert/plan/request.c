#include "convert/plan/request.h"

#include "base/error.h"
#include "base/options.h"
#include "codec/encode.h"

static ingot_status refuse(const char *why, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%s", why);
}

static ingot_status check(const ingot_request *request, ingot_error *err) {
    if (ingot_has_items(request->include_weights) && ingot_has_items(request->exclude_weights))
        return refuse("give --include-weights or --exclude-weights, not both", err);
    if (request->scheme && request->raw) return refuse("give --scheme or --raw, not both", err);
    if (request->mmproj && (request->raw || request->names != INGOT_NAMES_DEFAULT))
        return refuse("--mmproj goes with llama.cpp's names, so not with --keep-names, --hf-names or --raw", err);
    if (request->parts > 0 && request->split_max_size > 0)
        return refuse("give --parts or --split-max-size, not both", err);
    if (request->part > request->parts)
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "--part %zu needs --parts of at least that many",
                          request->part);
    return ingot_encode_choices_check(request->overflow, request->effort, err);
}

ingot_status ingot_request_of_convert(const char *path, const ingot_convert_options *options, ingot_request *out,
                                      ingot_error *err) {
    ingot_convert_options given;
    INGOT_TRY(ingot_options_read(options, &given, sizeof given, err));
    *out = (ingot_request){
        .path = path,
        .names = given.names,
        .pre_tokenizer = given.pre_tokenizer,
        .raw = given.raw,
        .npy_dtype = given.npy_dtype,
        .mmproj = given.mmproj,
        .lora = given.lora,
        .base = given.base,
        .include = given.include,
        .exclude = given.exclude,
        .rename = given.rename,
        .type = given.type,
        .presets = given.preset,
        .scheme = given.scheme,
        .tensor_types = given.tensor_types,
        .size = given.size,
        .bits = given.bits,
        .like = given.like,
        .auto_imatrix = given.auto_imatrix,
        .strict = given.strict,
        .imatrix = given.calibration ? given.calibration : given.imatrix,
        .has_calibration = given.calibration != NULL,
        .effort = given.effort,
        .overflow = given.saturate ? INGOT_OVERFLOW_SATURATE : INGOT_OVERFLOW_ERROR,
        .split_max_size = given.split_max_size,
        .parts = given.parts,
        .part = given.part,
        .force = given.force,
        .run = {sizeof out->run, given.threads, given.progress, given.progress_context},
    };
    if (given.calibration && given.imatrix) return refuse("give --imatrix or --calibration, not both", err);
    if ((given.type != NULL) + (given.preset != NULL) + (given.scheme != NULL) > 1)
        return refuse("give only one of --type, --preset and --scheme", err);
    if ((given.type || given.preset || given.scheme) + !!given.size + !!given.bits + !!given.like > 1)
        return refuse("give only one of --type, --preset, --scheme, --size, --bits and --like", err);
    if (given.auto_imatrix && out->imatrix) return refuse("give --auto-imatrix or a file of importance, not both", err);
    return check(out, err);
}

ingot_status ingot_request_of_quantize(const char *path, const ingot_quantize_options *options, ingot_request *out,
                                       ingot_error *err) {
    ingot_quantize_options given;
    INGOT_TRY(ingot_options_read(options, &given, sizeof given, err));
    if (!given.preset) return refuse("a preset is needed", err);
    *out = (ingot_request){
        .path = path,
        .is_quantize = true,
        .prune_layers = given.prune_layers,
        .override_kv = given.override_kv,
        .tensor_types = given.tensor_types,
        .token_embedding_type = given.token_embedding_type,
        .output_tensor_type = given.output_tensor_type,
        .pure = given.pure,
        .leave_output_tensor = given.leave_output_tensor,
        .refuses_requantizing = !given.allow_requantize,
        .imatrix = given.imatrix,
        .include_weights = given.include_weights,
        .exclude_weights = given.exclude_weights,
        .allow_missing_importance = given.allow_missing_importance,
        .effort = given.effort,
        .overflow = INGOT_OVERFLOW_ERROR,
        .keep_split = given.keep_split,
        .force = true,
        .run = {sizeof out->run, given.threads, given.progress, given.progress_context},
    };
    INGOT_TRY(ingot_preset_parse(given.preset, &out->preset, err));
    return check(out, err);
}

ingot_status ingot_request_of_calibrate(const char *path, const ingot_calibrate_options *options, ingot_request *out,
                                        ingot_error *err) {
    ingot_calibrate_options given;
    INGOT_TRY(ingot_options_read(options, &given, sizeof given, err));
    *out = (ingot_request){
        .path = path,
        .is_calibrate = true,
        .auto_imatrix = true,
        .force = given.force,
        .run = {sizeof out->run, given.threads, given.progress, given.progress_context},
    };
    return INGOT_OK;
}

bool ingot_request_base_type(const ingot_request *request, ingot_dtype *out) {
    if (request->preset) *out = request->preset->base;
    return request->preset || (request->type && ingot_dtype_parse(request->type, out, NULL) == INGOT_OK);
}
