"""The works that any methods paragraph can cite."""

WORKS = {
    "Alexander-Bloch et al. 2018": "On testing for spatial correspondence between maps of human "
    "brain structure and function, NeuroImage 178, doi:10.1016/j.neuroimage.2018.05.070",
    "Allefeld et al. 2016": "Valid population inference for information-based imaging: from the "
    "second-level t-test to prevalence inference, NeuroImage 141, "
    "doi:10.1016/j.neuroimage.2016.07.040",
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing, Journal of the Royal Statistical Society B 57, "
    "doi:10.1111/j.2517-6161.1995.tb02031.x",
    "Berger 1982": "Multiparameter hypothesis testing and acceptance sampling, Technometrics 24, "
    "doi:10.2307/1267823",
    "Bernardi et al. 2020": "The geometry of abstraction in the hippocampus and prefrontal "
    "cortex, Cell 183, doi:10.1016/j.cell.2020.09.031",
    "Bullmore et al. 1999": "Global, voxel, and cluster tests, by theory and permutation, for a "
    "difference between two groups of structural MR images of the brain, IEEE Transactions on "
    "Medical Imaging 18, doi:10.1109/42.750253",
    "Chen et al. 2010": "Shrinkage algorithms for MMSE covariance estimation, IEEE Transactions "
    "on Signal Processing 58, doi:10.1109/TSP.2010.2053029",
    "Cochran 1951": "Testing a linear relation among variances, Biometrics 7, doi:10.2307/3001601",
    "Crawford and Howell 1998": "Comparing an individual's test score against norms derived from "
    "small samples, The Clinical Neuropsychologist 12, doi:10.1076/clin.12.4.482.7241",
    "Fieller 1954": "Some problems in interval estimation, Journal of the Royal Statistical "
    "Society B 16, doi:10.1111/j.2517-6161.1954.tb00159.x",
    "Glasser et al. 2016": "A multi-modal parcellation of human cerebral cortex, Nature 536, "
    "doi:10.1038/nature18933",
    "Holm 1979": "A simple sequentially rejective multiple test procedure, Scandinavian Journal of "
    "Statistics 6",
    "Ito et al. 2022": "Compositional generalization through abstract representations in human "
    "and artificial neural networks, NeurIPS 35, doi:10.48550/arXiv.2209.07431",
    "Jarvis et al.": "A mathematical theory of context controlled semantic development. Its long "
    "version is Make haste slowly: a theory of emergent structured mixed selectivity in feature "
    "learning ReLU networks, ICLR 2025, doi:10.48550/arXiv.2503.06181",
    "Ji et al. 2019": "Mapping the human brain's cortical-subcortical functional network "
    "organization, NeuroImage 185, doi:10.1016/j.neuroimage.2018.10.006",
    "Langsrud 2005": "Rotation tests, Statistics and Computing 15, doi:10.1007/s11222-005-4789-5",
    "MacKinnon and White 1985": "Some heteroskedasticity-consistent covariance matrix estimators "
    "with improved finite sample properties, Journal of Econometrics 29, "
    "doi:10.1016/0304-4076(85)90158-7",
    "Margulies et al. 2016": "Situating the default-mode network along a principal gradient of "
    "macroscale cortical organization, PNAS 113, doi:10.1073/pnas.1608282113",
    "Mumford et al. 2012": "Deconvolving BOLD activation in event-related designs for multivoxel "
    "pattern classification analyses, NeuroImage 59, doi:10.1016/j.neuroimage.2011.08.076",
    "Rissman et al. 2004": "Measuring functional connectivity during distinct stages of a "
    "cognitive task, NeuroImage 23, doi:10.1016/j.neuroimage.2004.06.035",
    "Saxe et al. 2014": "Exact solutions to the nonlinear dynamics of learning in deep linear "
    "neural networks, ICLR, doi:10.48550/arXiv.1312.6120",
    "Smith and Nichols 2009": "Threshold-free cluster enhancement: addressing problems of "
    "smoothing, threshold dependence and localisation in cluster inference, NeuroImage 44, "
    "doi:10.1016/j.neuroimage.2008.03.061",
    "Tukey 1958": "Bias and confidence in not-quite large samples, Annals of Mathematical "
    "Statistics 29, doi:10.1214/aoms/1177706647",
    "Vos de Wael et al. 2020": "BrainSpace: a toolbox for the analysis of macroscale gradients in "
    "neuroimaging and connectomics datasets, Communications Biology 3, "
    "doi:10.1038/s42003-020-0794-7",
    "Walther et al. 2016": "Reliability of dissimilarity measures for multi-voxel pattern "
    "analysis, NeuroImage 137, doi:10.1016/j.neuroimage.2015.12.012",
    "Westfall and Young 1993": "Resampling-based multiple testing: examples and methods for "
    "p-value adjustment, Wiley",
    "Wilson 1927": "Probable inference, the law of succession, and statistical inference, Journal "
    "of the American Statistical Association 22, doi:10.1080/01621459.1927.10502953",
    "Winkler et al. 2014": "Permutation inference for the general linear model, NeuroImage 92, "
    "doi:10.1016/j.neuroimage.2014.01.060",
}
