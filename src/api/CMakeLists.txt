weft_library(api USES plan configs bench node traces diagnose jobs rehearse calibrate)
