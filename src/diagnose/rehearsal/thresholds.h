#pragma once

// The thresholds by which a rehearsal is judged. The values are judgements, checked on the test bed.

namespace weft::diagnose {

/// A step, or a part of one, is slow if it takes this much longer than predicted. A calibrated model is within a tenth
/// on healthy hardware, and one that rests on data sheets within a quarter.
inline constexpr double kSlowerStep = 0.15, kSlowerThanDataSheets = 0.3;
/// No protocol loses so much that a step could be this many times as fast as predicted on the links of the cluster
/// file.
inline constexpr double kMostSpeedOverModel = 2;
/// Traffic that takes less than this share of a step explains nothing.
inline constexpr double kLeastTrafficShare = 0.02;
/// Groups whose transfers the model gives the same time, within this share, are compared with each other.
inline constexpr double kSameSoloTolerance = 0.05;
/// Two launches of one layout differ by this much, and by more if each has only one step to show.
inline constexpr double kStepNoise = 0.02, kSingleStepNoise = 0.1;

/// A probe lasts 60 ms, so it cannot show a smaller loss than this. `bench --pattern pairs` can.
inline constexpr double kLeastProbeDeficit = 0.2;
/// One pair of ranks is the model's weakest case, so a probe must lose this much against it to be slow.
inline constexpr double kProbeDeficitToModel = 0.4;
/// Where the rate between two GPUs is a default, `predict`'s range allows a healthy cluster to lose 55% against it.
inline constexpr double kProbeDeficitToDefault = 0.6;
/// Noise and faults only slow a probe, so the reference is near the best.
inline constexpr double kTypicalProbePercentile = 0.9;
/// One slow probe could be the fault of either end.
inline constexpr int kLeastProbePartners = 2;

}  // namespace weft::diagnose
