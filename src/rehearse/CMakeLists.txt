weft_library(rehearse USES step bench diagnose)
