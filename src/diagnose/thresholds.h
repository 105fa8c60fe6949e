#pragma once

// Every number that decides a finding or a verdict. A reason is given where one is known. "Judgement" marks a value
// that was chosen rather than derived or measured; the tests check it only on real logs and made-up faults.
// A share is a fraction of the reference rate, and a deficit is one minus that. Limits on the length of a message or on
// work are beside the code that they limit.

#include <array>
#include <cstddef>

#include "core/units.h"

namespace weft::diagnose {

// ---- Sizes and printed precision

/// Sizes this close are the same size, since nccl-tests rounds a size to a multiple of the rank count.
inline constexpr double kSameSizeTolerance = 0.01;
/// Under this size a run is taken to show latency rather than bandwidth. Judgement.
inline constexpr Bytes kLeastBandwidthSize = mebibytes(1);
/// One in this many sweeps of a run must show a fault, so that a single accident does not count. Judgement.
inline constexpr int kOneSweepIn = 3;
/// nccl-tests prints a time from ten seconds up with two digits, so it may be a tenth off. A bandwidth has two
/// decimals, which make two digits from 0.1 GB/s and three from 1 GB/s.
inline constexpr Seconds kLeastRoughTime = Seconds(10);
inline constexpr double kRoughTimeError = 0.1;
inline constexpr BytesPerSecond kTwoDigitRate = gigabytes_per_second(0.1), kThreeDigitRate = gigabytes_per_second(1);

// ---- The healthy band around the model

/// The least share of the model's bandwidth, and the largest multiple of its latency, that count as healthy.
struct Allowance {
  double bandwidth, latency;

  [[nodiscard]] constexpr Seconds time(Seconds model_latency, Seconds model_transfer) const {
    return model_latency * latency + model_transfer / bandwidth;
  }
};
// Data sheets do not say how well a vendor's plugin drives its NICs. In public logs of healthy clusters, rings reach
// 73% to 98% of the line rate, all-to-all 38% to 90%, and racks that NVLink joins differ by a fifth. The first three
// bandwidths follow those logs. The others, and all of the latencies, are judgements.
inline constexpr Allowance kCollectiveAllowance{0.7, 4}, kNvlinkRackAllowance{0.6, 4}, kSendAllowance{0.35, 4};
inline constexpr Allowance kOneNodeSendAllowance{0.5, 4}, kLinkTestAllowance{0.7, 4}, kCalibratedAllowance{0.8, 3};
inline constexpr Allowance kHostSendAllowance{0.7, 10}, kHostCollectiveAllowance{0.5, 10};
/// At the largest size of a run like those of a calibration, the least share of the model's whole speed. It lies
/// between the 8% by which healthy hosts differ and the loss of 20% that must be found.
inline constexpr double kLeastCalibratedShare = 0.85;
/// The slowest of many pairs is unlucky too, so it must be under this share as well as under the band. Judgement.
inline constexpr double kLeastSlowestPairShare = 0.81;
inline constexpr std::size_t kManyPairs = 16;
/// Without a calibration, the model is trusted up to these sizes of job. Healthy public runs keep to the band that far,
/// and reach 40% of the model on 540 nodes and 51% on 20 NVLink racks. A quarter is a fault at any size. Judgement.
inline constexpr int kMostTrustedNodes = 128, kMostTrustedDomains = 2;
inline constexpr double kLeastShareBeyondModel = 0.25;
/// The fast edge of the band, as multiples of the model's bandwidth and latency. Judgement.
inline constexpr Allowance kFastestCollective{1.08, 0.5}, kFastestLinkTest{1.08, 0.25};
/// A calibration that filled the NICs also holds for jobs with this many times its nodes. Judgement.
inline constexpr int kCalibrationReach = 4;
/// A size is bandwidth-bound when the model's time is this many times its latency, so that transfer takes over half.
inline constexpr double kBandwidthBoundFactor = 2;
/// The share of the line rate that groups reach together when NCCL_TESTS_SPLIT makes them share NICs. Judgement.
inline constexpr double kSharedNicEfficiency = 0.9;
/// The time to post one message of a link test, and the least size at which such a test is judged. Judgement.
inline constexpr Seconds kPerftestPostTime = microseconds(0.4), kLinkTestPostTime = microseconds(2);
inline constexpr Bytes kLeastLinkTestSize = kibibytes(64);
/// No link exceeds its line rate. Past the first share an algorithm is ruled out, and past the second the cluster's
/// description is. The margins are judgements.
inline constexpr double kMostAlgorithmUtilization = 1.02, kMostPlausibleUtilization = 1.15;
/// A slow run is said to fit a ring if it reaches this share of one. A preset's ring is known more closely than that of
/// a cluster file. The ring must not take more than `kMostRingSlowdown` times the best algorithm's time. Judgement.
inline constexpr double kPresetRingShare = 0.88, kFileRingShare = 0.75, kMostRingSlowdown = 2;

// ---- Speed, compared with the band. All values but the rate of TCP are judgements.

/// One placement can be slow by accident, but not at this many sizes in a row.
inline constexpr std::size_t kLastingSizes = 3;
/// A change of protocol slows a few sizes on healthy clusters too. A slow stretch therefore needs four sizes, which
/// span the three doublings of a usual sweep.
inline constexpr std::size_t kStretchSizes = 4;
inline constexpr double kStretchSpan = 7.9;
/// A stretch is a warning at this multiple of the band's slow edge, where latencies are known and where they are not.
inline constexpr double kBeyondKnownLatency = 1.5, kBeyondGuessedLatency = 3;
inline constexpr Bytes kMostLatencySize = kibibytes(4);  ///< A stretch that starts by this size points to latency.
inline constexpr double kErrorEfficiency = 0.5;          ///< Under this, a slow run is an error and not a warning.
inline constexpr double kHeadroomEfficiency = 0.6;       ///< Under this, a run inside the band gets a note.
inline constexpr double kHarmlessEfficiency = 0.9;       ///< From this up, idle NICs and settings are only notes.
inline constexpr double kFarAboveModel = 1.35;           ///< Over this, the cluster's description is in doubt.
/// NCCL's socket transport moves 2 to 7 GB/s a node in public logs, and the slowest RDMA NICs in GPU nodes 12.
inline constexpr BytesPerSecond kMostOverTcp = gigabytes_per_second(7.5);
/// TCP is suggested only from this size, or on two nodes from this time, which latency cannot explain there; and only
/// if the run leaves most of the line rate unused.
inline constexpr Bytes kLeastTcpSize = mebibytes(64);
inline constexpr Seconds kLeastTcpPairTime = microseconds(2000);
inline constexpr double kMostTcpUtilization = 0.3;
/// A sweep is still climbing if it gains this factor over its last two doublings, or over its last one.
inline constexpr double kClimbOverTwoDoublings = 1.7, kClimbOverOneDoubling = 1.2;
/// No NIC that a GPU can use is faster (800 Gbit/s), so a higher rate between hosts is NVLink's.
inline constexpr BytesPerSecond kFastestNic = gigabytes_per_second(100);
/// A rate this close to that of a whole number of NICs suggests idle ones. With more NICs, almost any rate would.
inline constexpr double kWholeNicTolerance = 0.08;
inline constexpr int kMostCountableNics = 8;

// ---- DeepEP

/// The least share of a GPU's link in DeepEP's published results: 43 GB/s of a 400 Gbit/s NIC, 39 GB/s with the
/// low-latency kernels, and 643 of NVLink's 900 GB/s. Its figures include the tokens that stay in the node.
inline constexpr double kDeepEpRdmaShare = 0.86, kDeepEpLowLatencyShare = 0.78, kDeepEpNvlinkShare = 0.71;
/// The fastest links on which V1's results are published. On faster ones, its 24 SMs may be the limit.
inline constexpr BytesPerSecond kDeepEpKnownNic = gigabits_per_second(400),
                                kDeepEpKnownNvlink = gigabytes_per_second(200);
/// The least healthy share of those results, as for collectives, and the least size that shows bandwidth. Judgement.
inline constexpr double kDeepEpAllowance = 0.7;
inline constexpr Bytes kLeastDeepEpSize = mebibytes(16);
/// The highest figures that NICs can give, as multiples of their rate. On two nodes half of the tokens stay at home.
/// The low-latency kernels publish up to 74 GB/s on two nodes, and from 98 GB/s inside one.
inline constexpr double kDeepEpMostRdma = 2.3, kDeepEpMostLowLatency = 1.8;

// ---- Causes

/// NIC counters are read only if a host's busiest NIC sent this much, and a NIC is idle under a twentieth of that NIC's
/// bytes, since the counters include other traffic. Judgement.
inline constexpr Bytes kLeastCountedBytes = mebibytes(256);
inline constexpr double kIdleNicRatio = 20;
inline constexpr double kMostStorageNicShare = 0.5;  ///< Without a cluster, these may be idle by design. Judgement.
/// GPUs are taken to have NVLink above this rate, which is more than PCIe 5 carries.
inline constexpr BytesPerSecond kLeastNvlinkRate = gigabytes_per_second(100);

// ---- Collapse and scaling. The values are judgements.

/// A change of protocol can halve bandwidth at small sizes on a healthy cluster. So a size must fall to half of a rate
/// that is over a quarter of the peak, or take three times as long as a larger size.
inline constexpr double kCollapseShare = 0.5, kNearPeakShare = 0.25, kCollapseTimeFactor = 3;
inline constexpr std::size_t kLeastCollapseSizes = 3;  ///< Fewer sizes show no trend to fall from.
/// Without GPUs, smaller sizes are skipped, because shaped links let a first burst through.
inline constexpr Bytes kLeastHostCollapseSize = mebibytes(4);
/// A host is blamed for a collapse or a regression in at least this many of its pairs, and in this share of them.
inline constexpr std::size_t kLeastCollapsedPairs = 3;
inline constexpr double kMostPairsShare = 0.75;
inline constexpr double kLeastRetained = 0.75;  ///< Scaling has broken where less than this share is left.
inline constexpr int kMostRanksOnOneNode = 16;  ///< Up to this, a job on an unknown node count may be on one node.

// ---- The reference among peers. The values are judgements, which benchmarks/scorecard tests on planted faults.

/// It takes three hops, ranks or hosts to single one out. Hops inside a host are compared only from four.
inline constexpr std::size_t kLeastPeers = 3, kLeastLocalHops = 4;
/// Rates within this share of their median are averaged, and those within this part of the tolerance form one level.
inline constexpr double kCentralWidth = 0.05, kLevelWidth = 0.5;
/// Standard deviations added to the expected extreme of a sample, so that chance rarely reaches the threshold.
inline constexpr double kChanceMargin = 1.3;
/// A spread from few samples may be too small, which Student's t allows for. Real pairs usually agree closely, so a
/// spread up to this one is believed from `kBelievedSamples` up, and doubted in full at twice as much.
inline constexpr double kBelievedSpread = 0.016;
inline constexpr std::size_t kBelievedSamples = 5;
inline constexpr double kMostDeviations = 12;
/// A rate is no part of the peers' spread if it lies this part of the tolerance from them, and further than chance
/// puts one in so many.
inline constexpr double kLeastOutlierDistance = 0.7;
inline constexpr std::size_t kOutlierChances = 16;
/// Scatter never widens a deficit so far that half speed goes unseen; nor that of under six samples, past 30%.
inline constexpr std::size_t kManySamples = 6;
inline constexpr double kMostDeficit = 0.45, kMostDeficitOfFew = 0.3;
/// One measurement may be lucky, so by itself it is the reference only for peers that are this far behind.
inline constexpr double kLeastLoneDeficit = 0.22;

// ---- A ring's hops, GPUs, rails and single nodes

/// Chips differ by up to a tenth under their power cap.
inline constexpr double kLeastGpuDeficit = 0.15;
// The rest of this section is judgement.
/// These vary more than a GPU's transfers through a NIC: hops inside a host, and hops and rails that CPUs drive.
inline constexpr double kLeastRoughHopDeficit = 0.3, kLeastHostRailDeficit = 0.2;
inline constexpr double kLaggingRankFactor = 1.3;       ///< A rank lags at this multiple of the quickest rank's time.
inline constexpr double kIndependentRailShare = 0.7;    ///< Run together, rails interfere if they keep less.
inline constexpr Bytes kLeastNodeSize = mebibytes(16);  ///< Single nodes are compared from this size.

// ---- Pairs. The values are judgements, which benchmarks/scorecard tests on planted faults.

/// Sweeps that end early are compared at their largest size, unless the usual size is over this many times larger.
inline constexpr double kMostSizeShortfall = 16;
/// Latency depends on the switches between two hosts, so small sizes need this deficit.
inline constexpr double kLeastLatencyDeficit = 0.25;
/// One timing of latency can be off by any factor, above all where CPUs move the data. To exclude a host at small sizes
/// takes this many slow pairs with it, and as many healthy ones without it.
inline constexpr std::size_t kLeastLatencySamples = 3, kLeastHostLatencySamples = 6;
/// A median and a spread need three pairs. One pair cannot tell which of its ends is at fault, so a host needs two.
inline constexpr int kLeastPairs = 3, kLeastPairsOfHost = 2;
/// Among this many hosts or fewer, one fast pair is as likely to be the healthy one as to be lucky.
inline constexpr std::size_t kFewHosts = 6;
/// A pair looks slow from this part of the tolerance, or from this many standard deviations if that is more.
inline constexpr double kSlowLookingShare = 0.6, kSlowLookingDeviations = 2.5;
/// A host is a suspect if this share of its pairs look slow. The surest suspects are set aside first.
inline constexpr std::array kSuspectShares{1.0, 0.9, 0.7};
/// A pair under this share of the fastest level does not count towards the healthy pairs' spread.
inline constexpr double kOutlierShare = 0.7;
/// A host whose best pair has lost this part of the tolerance is surely slow, however few the healthy pairs are.
inline constexpr double kSurelySlowShare = 0.85;
/// The spread among hosts widens the deficit, up to a limit, unless so many are suspects that it may be their doing.
inline constexpr double kMostSuspectShare = 0.25, kMostDeficitAmongHosts = 0.18;
/// Where pairs are slow at random, no host is blamed if chance would give some host as many this often.
inline constexpr double kMostChanceOfBlame = 0.01;
/// A loss this close to a whole number of NICs is put in those terms.
inline constexpr double kLostNicTolerance = 0.025;
/// Scattered slow pairs can always be arranged into groups, but not cleanly: at most this share may be misplaced.
inline constexpr double kMostMisplacedShare = 0.2;
/// In a sparse set, scattered slow pairs cut the hosts apart by themselves, so each group must be crossed this often.
inline constexpr int kLeastCrossingsPerGroup = 2;
/// A host may be alone under its switch if its rate to every group is that between groups, to within this share and
/// this many standard deviations.
inline constexpr double kOwnGroupTolerance = 0.02, kOwnGroupDeviations = 1.5;
/// Oversubscription accounts for slow crossings if they reach this share of what it leaves them.
inline constexpr double kOversubscribedShare = 0.85;
/// A pair's sweep is slow where it takes this many times as long as the quicker quarter of the pairs do: at sizes that
/// show latency, and from `kLeastNodeSize` up.
inline constexpr double kSlowLatencyFactor = 2.5, kSlowSweepFactor = 1.5, kQuickerShare = 0.25;
/// Slow links are reported as scatter once there are this many, and they are over a fifth of the pairs.
inline constexpr std::size_t kLeastScatteredLinks = 4, kOneLinkIn = 5;

// ---- Comparing two results. A shift is the logarithm of the new time over the base's. The values are judgements.

/// Noise is this many standard errors, and a size's scatter is estimated from this many sizes on each side.
inline constexpr double kNoiseErrors = 3;
inline constexpr std::size_t kScatterReach = 3;
/// Latency moves by a tenth and more between launches, with the hosts and cores that a job gets. Only repeats can show
/// that, so without them a small size that takes under four times the quickest time gets at least this noise.
inline constexpr double kLeastLatencyNoise = 0.2, kLatencyBoundFactor = 4;
/// A fault scatters the new times too, and must not hide behind that. Only the base's own repeats raise these caps.
inline constexpr double kMostNoise = 0.3, kMostLatencyNoise = 0.7;
/// The loss that counts in one placement alone: over `kLastingSizes` sizes, and where there are fewer sizes. It must
/// also be a multiple of the user's tolerance.
inline constexpr double kLeastLastingLoss = 0.15, kLeastSingleLoss = 0.5, kOnePlacementTolerances = 2;
/// Versions of nccl-tests round a size differently, by less than this.
inline constexpr double kSizeMatchTolerance = 0.001;

/// More hosts than this that report one hardware fault in one job more likely share a cause, such as a switch.
inline constexpr std::size_t kMostHostsFailingTogether = 3;

}  // namespace weft::diagnose
