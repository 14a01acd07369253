#include "divergence.h"

#include <math.h>

enum { STEPS_PER_NAT = 2048, FARTHEST = UINT16_MAX };

/* For each gap, its probability over that of the likeliest token. */
static const float *odds_by_gap(void) {
    static float odds[FARTHEST + 1];
    if (odds[0] == 0) {
        for (int gap = 0; gap <= FARTHEST; gap++) odds[gap] = expf((float)-gap / STEPS_PER_NAT);
    }
    return odds;
}

/* A model may rule a token out with minus infinity. */
static ingot_status find_likeliest(const runner *r, const float *logits, size_t *out) {
    size_t likeliest = 0;
    bool has_nan = false;
    for (size_t i = 0; i < r->vocabulary; i++) {
        has_nan |= isnan(logits[i]);
        if (logits[i] > logits[likeliest]) likeliest = i;
    }
    *out = likeliest;
    if (!has_nan && isfinite(logits[likeliest])) return INGOT_OK;
    return job_fail(r->job, INGOT_ERR_NOT_FINITE, "%s: its logits are not finite; `ingot check` finds damaged weights",
                    r->file->name);
}

static int32_t gap_of(float greatest, float logit) {
    const float steps = (greatest - logit) * STEPS_PER_NAT + 0.5F, most = 1e9F;
    return (int32_t)(steps < most ? steps : most);
}

static logit_gap clamped(int32_t gap) { return (logit_gap)(gap < FARTHEST ? gap : FARTHEST); }

ingot_status prediction_keep(const runner *r, size_t position, logit_gap *out) {
    const float *logits = runner_logits(r, position);
    size_t likeliest;
    TRY(find_likeliest(r, logits, &likeliest));
    for (size_t i = 0; i < r->vocabulary; i++) out[i] = clamped(gap_of(logits[likeliest], logits[i]));
    return INGOT_OK;
}

ingot_status prediction_compare(const runner *r, size_t position, const logit_gap *kept, llama_token next,
                                comparison *out) {
    const float *logits = runner_logits(r, position), *odds = odds_by_gap();
    size_t likeliest;
    TRY(find_likeliest(r, logits, &likeliest));
    double kept_total = 0, total = 0, weighted_steps = 0;
    for (size_t i = 0; i < r->vocabulary; i++) {
        const int32_t gap = gap_of(logits[likeliest], logits[i]);
        total += odds[clamped(gap)];
        kept_total += odds[kept[i]];
        if (kept[i] < FARTHEST) weighted_steps += odds[kept[i]] * (float)(gap - kept[i]);
    }
    out->divergence = fmax(0, weighted_steps / kept_total / STEPS_PER_NAT + log(total / kept_total));
    out->surprise = logits[likeliest] - logits[next] + log(total);
    out->agrees = kept[likeliest] == 0;
    return INGOT_OK;
}
