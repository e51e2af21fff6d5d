module AbreastStatisticsExt

using Abreast
import Statistics

Statistics.cov(values::DeviceMatrix; options...) = Abreast.cov(values; options...)
Statistics.cov(values::DeviceVector; options...) = Abreast.cov(values; options...)

end
